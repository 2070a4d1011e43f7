"""How much input fpcore takes. The kernels' 32-bit codes and counts rely on these."""

from fpcore.errors import LimitExceeded

MAX_ROWS = 2_000_000_000
MAX_BASKETS = 2_000_000_000
MAX_ITEMS = 1_000_000_000
MAX_BASKET_SIZE = 10_000_000
#: The most that `max_results` can be, and what it is unless a user sets it.
MAX_RESULTS = 2_000_000_000
DEFAULT_MAX_RESULTS = 50_000_000


def check_limit(size: int, limit: int, what: str) -> None:
    """Refuse an input that has more than `limit` of `what`."""
    if size > limit:
        raise LimitExceeded(
            f"The input has more than {limit:,} {what}, which is fpcore's limit. "
            "Check the basket and item columns, read part of the input at a time, or use fpcore.spark."
        )
