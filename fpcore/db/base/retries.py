"""The reasons to start a read again, and the precautions that the next try then takes.

A read first tries the plan that is quickest for ordinary data, since checking beforehand would cost a second scan.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from fpcore.db.base.packing import Packing
from fpcore.errors import TransientError

#: A chunk of a long query has about 2**CHUNK_BITS rows, at first.
CHUNK_BITS = 16
#: Each time that a chunk is too large, the next ones have 2**_SHRINK_BITS times fewer rows.
_SHRINK_BITS = 4


@dataclass(frozen=True)
class Precautions:
    """What the earlier tries of one read have shown."""

    #: The packing class to use, by name, for each column whose usual one did not fit.
    safer_packings: Mapping[str, Callable[..., Packing]] = field(default_factory=dict)
    #: If set, the source must be read by one statement, in chunks of about 2**chunk_bits rows.
    chunk_bits: int | None = None
    #: If set, the source was reloaded during a try, so the next one must lock it before it takes its snapshot.
    source_changed: bool = False
    #: If set, the rows must come one by one in the source's own order, and not grouped by basket.
    ungrouped: bool = False

    @property
    def bits_per_chunk(self) -> int:
        return CHUNK_BITS if self.chunk_bits is None else self.chunk_bits


class ReadAgain(Exception):
    """The read must start again."""

    def added_to(self, earlier: Precautions) -> Precautions:
        """Return the precautions for the next try, or raise the final error if nothing is left to try."""
        raise NotImplementedError


class NeedsSaferPacking(ReadAgain):
    """Some columns hold a value that their packing cannot carry."""

    def __init__(self, safer_packings: Mapping[str, Callable[..., Packing]]) -> None:
        self.safer_packings = safer_packings

    def added_to(self, earlier: Precautions) -> Precautions:
        packings = {**earlier.safer_packings, **self.safer_packings}
        if packings == earlier.safer_packings:
            raise CannotPack
        return replace(earlier, safer_packings=packings)


class NeedsSmallerChunks(ReadAgain):
    """A chunk was too large, or the table cannot be read by ranges. It is raised from the database's error, if any."""

    def added_to(self, earlier: Precautions) -> Precautions:
        if earlier.chunk_bits is None:
            return replace(earlier, chunk_bits=CHUNK_BITS)
        if earlier.chunk_bits == 0:
            raise self.__cause__ or CannotPack
        return replace(earlier, chunk_bits=max(earlier.chunk_bits - _SHRINK_BITS, 0))


class NeedsUngroupedRows(ReadAgain):
    """A basket is too large for a chunk, or the order of the rows has to be seen."""

    def added_to(self, earlier: Precautions) -> Precautions:
        return replace(earlier, ungrouped=True)


class SourceChanged(ReadAgain):
    """The source was reloaded or redefined after the snapshot was taken."""

    def added_to(self, earlier: Precautions) -> Precautions:
        if earlier.source_changed:
            raise TransientError(
                "The source was reloaded after this transaction's snapshot was taken, so rows could be missing. "
                "Try again, in a new transaction."
            ) from None
        return replace(earlier, source_changed=True)


class CannotPack(Exception):
    """No packing carries the source's values, so they must be read as plain rows."""
