"""The "also bought" subject: each item's best partners, their tuning, offers for carts, and hit rates."""
