"""Reads the baskets that the options name."""

import os
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import fpcore
from fpcore.baskets import Baskets
from fpcore.cli import parameters
from fpcore.cli.advice import how_it_was_read
from fpcore.cli.messages import say
from fpcore.cli.options.source import Source
from fpcore.errors import ArgumentError

STANDARD_INPUT = "-"


class Reader:
    """Making one refuses the options that do not suit the source, and reads nothing."""

    def __init__(self, options: Source) -> None:
        self.columns, self.sql, self.layout = options.columns, options.sql, options.layout
        self.exclusions = options.exclusions
        self.source = options.source or self._default_source()
        #: The source, if it is a database.
        self.database = self.source if self.sql.given() or "://" in self.source else None
        if self.database is not None:
            self.layout.refuse("is for files, not databases")
            if (self.sql.table is None) == (self.sql.query is None) or self.columns.item is None:
                raise ArgumentError("A database needs --item, --basket, and either --table or --query.")
        parameters.refuse_unused(self.sql.params or {}, self.sql.query, self.sql.where)

    def _default_source(self) -> str:
        if self.sql.given():
            if url := os.environ.get("FPCORE_URL"):
                return url
        elif sys.stdin is not None and not sys.stdin.isatty():
            return STANDARD_INPUT
        raise ArgumentError("Give a source: a file, or a database with --table. Its URL may be in $FPCORE_URL.")

    @property
    def files(self) -> list[str]:
        """The paths that will be read, which no output may replace."""
        return ["/dev/stdin" if self.source == STANDARD_INPUT else self.source]

    def read(self) -> Baskets:
        """Read and filter the baskets, and say on standard error what came of it."""
        baskets = self._read_file() if self.database is None else self._read_database()
        exclusions = self.exclusions.given()
        if self.exclusions.exclude_baskets and len(self.columns.basket or ()) > 1:
            exclusions["exclude_baskets"] = [tuple(key.split(",")) for key in self.exclusions.exclude_baskets]
        baskets = baskets.filter(**exclusions) if exclusions else baskets
        say(how_it_was_read(baskets))
        return baskets

    def _read_file(self) -> Baskets:
        return fpcore.read_file(
            self.source, **self.columns.given(), **self.layout.given(), progress=sys.stderr.isatty()
        )

    def _read_database(self) -> Baskets:
        from sqlalchemy import text

        # The read comes first, so that a mistake in the SQL is reported in the user's own words.
        baskets = fpcore.read_sql(
            self.source,
            self.sql.table if self.sql.query is None else text(self.sql.query),
            **self.columns.given(),
            where=self.sql.where,
            params=parameters.first_meanings(self.sql.params or {}),
            progress=sys.stderr.isatty(),
        )
        if self.source.startswith("sqlite") or "://" not in self.source:
            parameters.check_types_do_not_matter(self.sql, self._has_rows)
        return baskets

    def _has_rows(self, table: str | None, sql: str, params: Mapping[str, Any]) -> bool:
        from sqlalchemy import text

        rows, where = (text(sql), None) if table is None else (table, sql)
        with warnings.catch_warnings(action="ignore"):
            return len(fpcore.read_sql(self.source, rows, **self.columns.given(), where=where, params=params)) > 0
