"""Finds each item's N best partners without listing its other pairs. It serves `pairs(per_item=)` and `partners`."""
