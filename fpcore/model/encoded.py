"""What every reader returns, and every miner starts from."""

from dataclasses import dataclass

from fpcore.model.catalog import Catalog
from fpcore.model.ranked import RankedBaskets


@dataclass(frozen=True)
class EncodedBaskets:
    """Baskets as integers, with the catalog that says what those integers stand for."""

    ranked: RankedBaskets
    catalog: Catalog

    def __len__(self) -> int:
        return len(self.ranked.starts) - 1
