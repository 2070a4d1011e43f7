"""What each customer is most likely to buy next: two logistic regressions, for items bought before and for new ones."""
