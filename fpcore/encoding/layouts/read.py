"""Reads any table as baskets: fills blank cells, filters the rows, and hands them to the layout."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from fpcore.encoding.encoder import Encoder
from fpcore.encoding.layouts.checks import check_first_lines, check_whole_items
from fpcore.encoding.layouts.fill_down import fill_down
from fpcore.encoding.layouts.one_hot import OneHot
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.order_lines import OrderLines
from fpcore.encoding.layouts.table import Batch, Sample, Table
from fpcore.encoding.layouts.where import RowFilter
from fpcore.encoding.layouts.wide import Attributes, ItemColumns, WideLayout
from fpcore.model.columns import find_columns
from fpcore.model.encoded import EncodedBaskets


def read_table(table: Table, options: TableOptions) -> EncodedBaskets:
    """Read only the columns that the options need, once."""
    places = find_columns(options.named_columns, table.names, table.source)
    item_places = _item_places(table, options, places)
    needed = list(dict.fromkeys([*places.values(), *item_places]))
    encoder = Encoder(options.roles, table.source)
    with ExitStack() as stack:
        row_filter = None
        if options.where is not None:
            row_filter = stack.enter_context(closing(RowFilter(table, options.where, options.params)))
        filtered = row_filter.places if row_filter else {}
        reading = stack.enter_context(closing(table.batches(list(dict.fromkeys([*needed, *filtered.values()])))))
        sample = Sample(table, reading)
        if options.check_layout:
            check_first_lines(sample, options, places, filtered, table.source)
        layout = _layout(table, options, places, item_places, sample)

        batches: Iterator[Batch] = sample.all_batches()
        if options.fill_down:
            batches = fill_down(table, batches, [places[name] for name in options.basket_columns])
        if row_filter:
            batches = row_filter.filter(batches, needed)
        layout.add(encoder, batches)

    decoders = {name: table.decoder(place) for name, place in places.items()}
    baskets = encoder.finish(decoders | {options.roles.item: layout.item_decoder()})
    if options.check_layout and isinstance(layout, OrderLines) and layout.has_one_item_a_row:
        check_whole_items(baskets, options.roles.item)
    return replace(baskets, catalog=replace(baskets.catalog, layout=layout.description))


def _item_places(table: Table, options: TableOptions, places: Mapping[str, int]) -> list[int]:
    if options.item_columns:
        return list(dict.fromkeys(places[name] for name in options.item_columns))
    return [place for place in table.places if place not in places.values()]


def _layout(
    table: Table, options: TableOptions, places: Mapping[str, int], item_places: Sequence[int], sample: Sample
) -> OrderLines | WideLayout:
    if options.has_one_item_column:
        return OrderLines(table, options, places, sample)
    if options.layout == "attributes":
        return Attributes(table, options, places, item_places)
    if options.layout == "one_hot" or not options.item_columns:
        return OneHot(table, options, places, item_places, sample)
    return ItemColumns(table, options, places, item_places, sample)
