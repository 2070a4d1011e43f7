"""Several tables, such as the files of a folder, read as one."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

from fpcore.encoding.canonical import Decoder
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batches, Table
from fpcore.errors import InputError
from fpcore.model.columns import DecodedValues, find_columns, folded_name


class JoinedTable(Table):
    """Tables of one format, whose columns are matched by name. A column that is read must be in each of them."""

    def __init__(self, tables: Sequence[Table], source: str, options: TableOptions) -> None:
        first = tables[0]
        known = {folded_name(name) for name in first.names}
        others = {folded_name(table.names[place]): table.names[place] for table in tables[1:] for place in table.places}
        super().__init__(source, first.names + [name for folded, name in others.items() if folded not in known])
        self._tables, self._options = tables, options
        self.is_text, self.null_values = first.is_text, first.null_values

    @property
    def places(self) -> Sequence[int]:
        first = self._tables[0]
        return [*first.places, *range(len(first.names), len(self.names))]

    def batches(self, places: Sequence[int]) -> Batches:
        located = [self._places_in(table, places) for table in self._tables]
        for table, own_places in zip(self._tables, located, strict=True):
            if self._options.needs_every_column and sorted(own_places) != list(table.places):
                raise InputError(
                    f"The columns of {table.source} do not match the other files' one to one, since some names are "
                    "the same or differ only in letter case. Rename them."
                )

        def batches_of(table: Table, own_places: list[int]) -> Batches:
            with closing(table.batches(own_places)) as batches:
                for batch in batches:
                    cells = {place: batch.cells[own] for place, own in zip(places, own_places, strict=True)}
                    yield replace(batch, cells=cells)

        return in_turn(map(batches_of, self._tables, located))

    def decoder(self, place: int) -> Decoder:
        return self._tables[0].decoder(place)

    def normalize(self, decoded: DecodedValues) -> DecodedValues:
        return self._tables[0].normalize(decoded)

    def _places_in(self, table: Table, places: Sequence[int]) -> list[int]:
        if all(table.names[place : place + 1] == [self.names[place]] for place in places):
            return list(places)
        found = find_columns([self.names[place] for place in places], table.names, table.source)
        return [found[self.names[place]] for place in places]


def in_turn(files: Iterable[Batches]) -> Batches:
    """Yield the batches of one file after another. A later file's row keys carry on from the last of the one before."""
    key_offset = next_offset = 0
    for file in files:
        with closing(file) as batches:
            for batch in batches:
                yield replace(batch, key_offset=key_offset)
                if len(batch):
                    next_offset = key_offset + int(batch.numbers[-1]) + 1
        key_offset = next_offset
