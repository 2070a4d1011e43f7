"""Two periods of a shop, in which tea leaves milk for lemon. Jam is new, and bread and butter stay as they were."""

import fpcore

STEADY = [["bread", "butter"]] * 40 + [["milk", "bread"], ["lemon", "butter"]] * 30
BEFORE = fpcore.from_lists(STEADY + [["tea", "milk"]] * 60)
AFTER = fpcore.from_lists(STEADY + [["tea", "lemon"]] * 60 + [["jam", "bread"]] * 5)
CATEGORIES = {"tea": "tea", "milk": "dairy", "butter": "dairy", "bread": "bakery", "lemon": "fruit"}
