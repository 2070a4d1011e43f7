"""Reads any table as baskets: fills blank cells, filters the rows, and hands them to the layout."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial

from fpcore.encoding.encoder import Encoder
from fpcore.encoding.layouts.checks import check_first_lines, check_keys, check_whole_items
from fpcore.encoding.layouts.fill_down import fill_down, warn_if_mostly_unfilled
from fpcore.encoding.layouts.nested import with_paths
from fpcore.encoding.layouts.one_hot import OneHot, key_candidates
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.order_lines import OrderLines
from fpcore.encoding.layouts.table import Batch, Batches, Sample, Table
from fpcore.encoding.layouts.wide import Attributes, ItemColumns, WideLayout
from fpcore.errors import InputError
from fpcore.model.columns import find_columns
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime import parallel


def read_table(table: Table, options: TableOptions) -> EncodedBaskets:
    """Read only the columns that the options need, once."""
    table = with_paths(table, options)
    places = find_columns(options.named_columns, table.names, table.source)
    item_places = _item_places(table, options, places)
    needed = list(dict.fromkeys([*places.values(), *item_places]))
    encoder = Encoder(options.roles, table.source)
    with ExitStack() as stack:
        row_filter = None
        if options.where is not None:
            from fpcore.encoding.layouts.where import RowFilter  # Most reads have no condition, and start sooner.

            row_filter = stack.enter_context(closing(RowFilter(table, options.where, options.params, options.roles)))
        filtered = row_filter.places if row_filter else {}
        reading = stack.enter_context(closing(_batches(table, options, places, item_places, filtered)))
        sample = Sample(table, reading)
        if options.check_layout:
            check_first_lines(sample, options, places, filtered, table.source)
        layout = _layout(table, options, places, item_places, sample)

        batches: Iterator[Batch] = sample.all_batches()
        if options.fill_down:
            filled = [places[name] for name in options.roles.per_basket]
            batches = fill_down(table, batches, filled, [places[name] for name in options.roles.basket])
        if row_filter:
            parallel.overlap(partial(layout.add, encoder), row_filter.filter(batches, needed))
        else:
            for batch in batches:
                layout.add(encoder, batch)

    decoders = {name: table.decoder(place) for name, place in places.items()}
    baskets = encoder.finish(decoders | {options.roles.item: layout.item_decoder()})
    if options.check_layout and isinstance(layout, OrderLines) and layout.has_one_item_a_row:
        check_whole_items(baskets, options.roles)
    if options.check_layout:
        check_keys(baskets, table, options)
    if options.fill_down:
        warn_if_mostly_unfilled(baskets.catalog)
    attributes = layout.attribute_columns(baskets) if isinstance(layout, WideLayout) else None
    return baskets.with_catalog(attributes=attributes, layout=layout.description, has_condition=row_filter is not None)


def _item_places(table: Table, options: TableOptions, places: Mapping[str, int]) -> list[int]:
    if options.item_columns:
        return list(dict.fromkeys(places[name] for name in options.item_columns))
    others = [place for place in table.places if place not in places.values()]
    if not others and (table.names or not options.is_one_hot):
        raise InputError(f"{table.source} has no column that could hold items. Name one with item=.")
    return others


def _batches(
    table: Table, options: TableOptions, places: Mapping[str, int], item_places: list[int], filtered: Mapping[str, int]
) -> Batches:
    if options.is_one_hot and options.where is None:
        whole = list(dict.fromkeys([*places.values(), *key_candidates(item_places)]))
        return table.flag_batches(whole, sorted(set(item_places) - set(whole)))
    return table.batches(list(dict.fromkeys([*places.values(), *item_places, *filtered.values()])))


def _layout(
    table: Table, options: TableOptions, places: Mapping[str, int], item_places: Sequence[int], sample: Sample
) -> OrderLines | WideLayout:
    if options.has_one_item_column:
        return OrderLines(table, options, places, sample)
    if options.layout == "attributes":
        return Attributes(table, options, places, item_places)
    if options.is_one_hot:
        return OneHot(table, options, places, item_places, sample)
    return ItemColumns(table, options, places, item_places, sample)
