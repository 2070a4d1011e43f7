"""Association rules, made by splitting each frequent itemset into a left and a right side."""
