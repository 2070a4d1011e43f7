"""Reads the baskets that the options name."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

import fpcore
from fpcore.baskets import Baskets, encoded_baskets
from fpcore.cli.lookups import Lookups
from fpcore.cli.messages import keep_as_given, say, shell_word, shows_progress
from fpcore.cli.options.source import Period, SourceFlags, default_database
from fpcore.cli.options.values import ValueList
from fpcore.cli.parameters import Parameters, check_types_do_not_matter, is_sqlite
from fpcore.columnar.arrays import as_arrow, as_numpy, text_array
from fpcore.columnar.printable import printable, shortened
from fpcore.columnar.text import python_text
from fpcore.columnar.values import ordered_array
from fpcore.encoding.times import local_times
from fpcore.errors import ArgumentError
from fpcore.files.paths import files_in
from fpcore.model.columns import quote
from fpcore.model.encoded import EncodedBaskets

STANDARD_INPUT = "-"
#: The first basket is shown by at most this many items, each of at most this many characters.
ITEMS_SHOWN, ITEM_CHARACTERS = 5, 30

Found = TypeVar("Found")


class SourceReader:
    """Reads a command's source. The constructor checks the options, and reads nothing.

    `arguments` are the miner's. The reader loads the lists of items among them, along with its own.
    `other_sql` is any further SQL that `--param` may be for.
    """

    def __init__(
        self, options: SourceFlags, arguments: Mapping[str, Any] | None = None, other_sql: str | None = None
    ) -> None:
        self.options, self.sql = options, options.sql
        self.sources = options.sources or (self._default_source(),)
        #: The source, if it is a database.
        self.database = self.sources[0] if self.sql.needs_database or "://" in self.sources[0] else None
        values = [
            options.categories.lookup,
            options.parents.roll_up,
            *options.exclusions.given().values(),
            *(arguments or {}).values(),
        ]
        self.lists = [value for value in values if isinstance(value, ValueList)]
        self.parameters = Parameters(self.sql.params or {})
        self._check()
        self.parameters.refuse_unused(self.sql.query, self.sql.where, other_sql, *(each.query for each in self.lists))
        #: The paths that will be read, which no output may replace.
        self.files = self._find_files()
        keep_as_given(self.files)
        self.value_columns = options.value_columns()
        #: What the readers of one job have read so far, by the options that decide it.
        self.shared: dict[str, Baskets] | None = None

    def _default_source(self) -> str:
        if self.sql.needs_database:
            return default_database()
        return "" if sys.stdin is None or sys.stdin.isatty() else STANDARD_INPUT

    def _check(self) -> None:
        if not all(self.sources):
            raise ArgumentError("Give a source: a file, or a database with --table. Its URL may be in $FPCORE_URL.")
        if self.database is not None:
            self._check_for_database()
        if self.options.details.time is None:
            self.options.period.refuse("needs --time, the column of the sales' times")
        if self.options.details.customer is None:
            self.options.joining.refuse("needs --customer, the column of who bought")
        if self.options.categories.by_category and self.options.columns.label is not None:
            raise ArgumentError("--label names items, and --by-category mines none.")

    def _check_for_database(self) -> None:
        self.options.file_layout.refuse("is for files, not databases")
        items = self.options.columns.item or ()
        if len(self.sources) > 1:
            raise ArgumentError(f"A database must be the only source, but {self.sources[1]!r} is given too.")
        if (self.sql.table is None) == (self.sql.query is None) or not items:
            raise ArgumentError("A database needs --item, --basket, and either --table or --query.")
        if len(items) > 1:
            raise ArgumentError("A database takes one --item column. Stack several into one with UNION ALL in --query.")

    def _find_files(self) -> list[str]:
        sources = self.sources if self.database is not None else map(str, files_in(self.sources))
        paths = ["/dev/stdin" if source == STANDARD_INPUT else source for source in sources]
        return [*paths, *(file for each in self.lists for file in each.files)]

    @cached_property
    def lookups(self) -> Lookups:
        return Lookups(self.lists, self.database, self.parameters, self.options.file_layout.encoding)

    def read(self) -> Baskets:
        """Read and filter the baskets, and say on standard error what came of it."""
        key = repr(self.options.given() | self.value_columns)
        return self._once(key, lambda: self.narrow(self.read_all(self.sql.where), self.options.period))

    def rows_key(self, where: str | None) -> str:
        """Return a text that is the same for any two readers that read the same rows and columns, bar the values."""
        parameters = self.parameters.used_in(self.sql.query, where)
        columns = {role: name for role, name in self._columns().items() if role not in self.value_columns}
        layout = self.options.file_layout.given()
        return repr([self.sources, self.sql.table, self.sql.query, where, parameters, columns, layout])

    def _once(self, key: str, read: Callable[[], Baskets]) -> Baskets:
        if self.shared is None:  # A command keeps no baskets from before its filters, which would double its memory.
            return read()
        if key not in self.shared:
            self.shared[key] = read()
        return self.shared[key]

    def read_all(self, where: str | None) -> Baskets:
        """Read the rows that meet the condition, and give their items any categories."""
        lookups = self.lookups  # This opens them, so that a missing one is found before the long read.
        read = self._read_file if self.database is None else partial(self._read_database, self.database)
        baskets = self._once(repr([self.rows_key(where), self.value_columns]), lambda: read(where))
        if categories := self.options.categories.lookup:
            from fpcore.encoding.layouts.checks import warn_of_lookalikes

            catalog = encoded_baskets(baskets).catalog
            columns = [catalog.item_column, self.options.categories.column]
            baskets = baskets.with_categories(
                _by_item(lookups.rows(categories, columns, catalog.items), ["Categories"])
            )
            named = encoded_baskets(baskets).catalog.require_categories("with_categories")
            warn_of_lookalikes(named.values, categories.file or "The query", noun="categories")
        return baskets

    def narrow(self, baskets: Baskets, period: Period, title: str = "") -> Baskets:
        """Leave out what the options exclude, and say on standard error what is left to mine."""
        filters = period.given() | self.options.exclusions.given()
        catalog = encoded_baskets(baskets).catalog
        if items := self.options.exclusions.exclude_items:
            filters["exclude_items"] = self.lookups.rows(items, [catalog.item_column], catalog.items)
        if keys := self.options.exclusions.exclude_baskets:
            first_key_column = next(iter(catalog.keys.values()))
            filters["exclude_baskets"] = self.lookups.rows(keys, list(catalog.keys), first_key_column.values)
        if self.options.joining.by_customer:
            # Keys and times are those of the orders, but the size that makes a job too large is a customer's.
            size_limit = {name: filters.pop(name) for name in filters.keys() & {"max_basket_size"}}
            baskets, filters = (baskets.filter(**filters) if filters else baskets).by_customer(), size_limit
        if filters:
            baskets = baskets.filter(**filters)
        if parents := self.options.parents.roll_up:
            rows = self.lookups.rows(parents, [catalog.item_column, "parent"], catalog.items, optional="label")
            baskets = baskets.roll_up(_by_item(rows, ["Parents", "Labels"]))
        if self.options.categories.by_category:
            baskets = baskets.by_category()
        say(title + _how_it_was_read(baskets))
        return baskets

    def _no_baskets(self) -> Baskets:
        """Return empty baskets that have times, customers, categories and values if those that are read will."""
        extra = dict.fromkeys(self.options.value_columns(), pa.int64())
        if self.options.details.time is not None:
            extra["time"] = pa.date32()
        if self.options.details.customer is not None:
            extra["customer"] = pa.int64()
        if self.options.categories.has_origin:
            extra["category"] = pa.string()
        if extra:
            columns = {"basket": pa.int64(), "item": pa.string(), **extra}
            roles: dict[str, Any] = {role: role for role in columns}
            baskets = fpcore.from_frame(pa.table({role: pa.nulls(0, type) for role, type in columns.items()}), **roles)
        else:
            baskets = fpcore.from_lists([])
        if self.options.joining.by_customer:
            baskets = baskets.by_customer()
        return baskets.by_category() if self.options.categories.by_category else baskets

    def rehearse(self, method: Callable[..., Found], arguments: Mapping[str, Any]) -> Found:
        """Call the method on no baskets, so that a bad argument is refused now and not after a long read."""
        without_items: dict[str, Any] = {
            name: [] if isinstance(value, ValueList) else value for name, value in arguments.items()
        }
        with warnings.catch_warnings(action="ignore"):
            return method(self._no_baskets(), **without_items)

    def sample(self, *items: str, day: str = "2000-01-01") -> Baskets:
        """Return one basket of these items, on which to rehearse what cannot be done on none."""
        columns = {"basket": text_array(["".join(items)] * len(items)), "item": text_array(list(items))}
        if self.options.details.time is not None:
            columns["time"] = text_array([day] * len(items))
        if self.options.details.customer is not None:
            columns["customer"] = text_array(["c"] * len(items))
        roles: dict[str, Any] = {role: role for role in columns}
        with warnings.catch_warnings(action="ignore"):
            return fpcore.from_frame(pa.table(columns), **roles)

    def with_lists(self, arguments: Mapping[str, Any], baskets: Baskets) -> dict[str, Any]:
        """Return a miner's arguments with each list loaded. Under `--by-category` the items are categories."""
        catalog, categories = encoded_baskets(baskets).catalog, self.options.categories
        column = categories.column if categories.by_category else catalog.item_column
        lists = {name: value for name, value in arguments.items() if isinstance(value, ValueList)}
        loaded = {}
        for name, each in lists.items():
            if name == "for_customers" and catalog.customers is not None:
                loaded[name] = self.lookups.rows(each, [catalog.customer_column], catalog.customers.values)
            elif name in ("pin", "block"):
                variants = [] if catalog.variants is None else [catalog.variants.items]
                known = pa.concat_arrays([catalog.items, *variants])
                loaded[name] = self.lookups.rows(each, ["left_item", "right_item"], known)
            else:
                loaded[name] = self.lookups.rows(each, [column], catalog.items)
        return {**arguments, **loaded}

    def _columns(self) -> dict[str, Any]:
        categories = self.options.categories
        category = {} if categories.lookup or not categories.has_origin else {"category": categories.category}
        items = self.options.columns.item or ()
        one_item = {"item": items[0]} if len(items) == 1 else {}
        details = self.options.details.given() | self.value_columns
        return self.options.columns.given() | one_item | category | details

    def _read_file(self, where: str | None) -> Baskets:
        return fpcore.read_file(
            self.sources,
            **self._columns(),
            **self.options.file_layout.given(),
            where=where,
            params=self.parameters.used_in(where).values() or None,
            progress=shows_progress(),
        )

    def _read_database(self, database: str, where: str | None) -> Baskets:
        from sqlalchemy import text

        parameters = self.parameters.used_in(self.sql.query, where)
        # The read comes before the check, so that a mistake in the SQL is reported in the user's own words.
        baskets = fpcore.read_sql(
            database,
            self.sql.table if self.sql.query is None else text(self.sql.query),
            **self._columns(),
            where=where,
            params=parameters.values(),
            progress=shows_progress(),
        )
        if is_sqlite(database):
            check_types_do_not_matter(replace(self.sql, where=where), parameters, partial(self._has_rows, database))
        return baskets

    def _has_rows(self, database: str, table: str | None, sql: str, params: Mapping[str, Any]) -> bool:
        from sqlalchemy import text

        rows, where = (text(sql), None) if table is None else (table, sql)
        with warnings.catch_warnings(action="ignore"):
            baskets = fpcore.read_sql(database, rows, **self._columns(), where=where, params=params)
        return len(baskets) > 0


def share_reads(readers: Sequence[SourceReader]) -> None:
    """Let the readers of the same rows read them once, with the values that any of them needs."""
    shared: dict[str, Baskets] = {}
    with_values = {each.rows_key(each.sql.where): each.value_columns for each in readers if each.value_columns}
    for reader in readers:
        _ = reader.lookups  # A fault in the last result's list is found before the long read too.
        reader.value_columns = reader.value_columns or with_values.get(reader.rows_key(reader.sql.where), {})
        reader.shared = shared


def _by_item(rows: list[tuple[Any, ...]], nouns: Sequence[str]) -> pa.Table:
    """Return a frame, and not a mapping, in which an item's second value would hide its first."""
    items, *others = map(list, zip_longest(*rows)) if rows else ([], [])
    values = {noun: _of_one_type(noun, column) for noun, column in zip(nouns, others, strict=False)}
    return pa.table({"item": _of_one_type("Items", items), **values})


def _of_one_type(what: str, values: list[Any]) -> pa.Array:
    """Make an array of the values. All become text if any is, since a file gives text where a query gives numbers."""
    if any(isinstance(value, str) for value in values):
        values = [None if value is None else python_text(value) for value in values]
    return ordered_array(what, values)


def _how_it_was_read(baskets: Baskets) -> str:
    """Return one line from which a user can see that a source was misread, or that rows were dropped."""
    encoded = encoded_baskets(baskets)
    catalog, ranked = encoded.catalog, encoded.ranked
    counts = [_counted(catalog.rows_read, "row"), _counted(len(baskets), "basket")]
    if catalog.customers is not None:
        counts.append(_counted(catalog.customers.n_distinct, "customer"))
        if n_guests := int(np.count_nonzero(~catalog.customers.present)):
            counts.append(_counted(n_guests, "guest's basket", "guests' baskets"))
    if len(catalog.inputs.files) > 1:
        counts.insert(0, _counted(len(catalog.inputs.files), "file"))
    if catalog.segments:
        counts.append(_counted(len(ranked.totals), "segment"))
    counts.append(_counted(encoded.n_items, "item"))
    if catalog.categories is not None:
        counts.append(_counted(len(catalog.categories.values), "category", "categories"))
    if catalog.times is not None and catalog.times.present.any():
        moments = as_arrow(catalog.times.micros[catalog.times.present])
        zone = catalog.times.zone
        days = as_numpy(local_times(moments, zone), "datetime64[us]").astype("datetime64[D]")
        counts.append(f"from {days.min()} to {days.max()}{'' if zone is None else f' in {zone}'}")
    layout = f" as {catalog.layout}" if catalog.layout else ""
    sentences = [f"Read {catalog.source}{layout}: {', '.join(counts)}."]
    if catalog.dropped:
        reasons = (f"{_counted(rows, 'row')} ({reason})" for reason, rows in catalog.dropped.items())
        sentences.append(f"Dropped {', '.join(reasons)}.")
    if encoded.amounts is not None and (negative := encoded.amounts.negative_rows):
        found = " and ".join(f"{_counted(rows, 'row')} in {name!r}" for name, rows in negative.items())
        condition = " AND ".join(f"{quote(name)} >= 0" for name in negative)
        sentences.append(
            f"Negative amounts: {found}. Refunds count as purchases until --where {shell_word(condition)} drops them."
        )
    if len(baskets):
        sentences.append(f"First basket: {_first_basket(encoded)}.")
    return " ".join(sentences)


def _counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def _first_basket(encoded: EncodedBaskets) -> str:
    ranked = encoded.ranked
    # A cell that holds no item lies between each basket and the next.
    start, size = int(ranked.starts[0]), int(ranked.starts[1] - ranked.starts[0]) - 1
    codes = np.sort(ranked.rank_items[ranked.paths[start : start + size]])[:ITEMS_SHOWN]
    items = (python_text(encoded.catalog.items[code].as_py()) for code in codes.tolist())
    shown = ", ".join(f"'{printable(shortened(item, ITEM_CHARACTERS))}'" for item in items)
    return f"{shown} and {size - ITEMS_SHOWN:,} more" if size > ITEMS_SHOWN else shown or "empty"
