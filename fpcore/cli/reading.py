"""From the command's options to `Baskets`."""

import json
import os
import re
import sys

import fpcore
from fpcore.baskets import Baskets
from fpcore.cli.options import Options, refuse_any, take
from fpcore.errors import ArgumentError


class Reading:
    def __init__(self, given: Options) -> None:
        self.roles = take(given, "basket item by label")
        self.sql = take(given, "table query where params")
        self.file = take(given, "sep encoding skip_rows skip_columns sheet check_layout")
        self.filters = take(given, "exclude_items exclude_baskets max_basket_size")
        default = os.environ.get("FPCORE_URL", "") if self.sql else "" if sys.stdin.isatty() else "-"
        self.source: str = given.pop("source") or default
        if not self.source:
            raise ArgumentError("Give a source: a file, or a database with --table. Its URL may be in $FPCORE_URL.")
        if self.sql or "://" in self.source:
            refuse_any(self.file, "is for files, not databases")
            if ("table" in self.sql) == ("query" in self.sql) or "item" not in self.roles:
                raise ArgumentError("A database needs --item, --basket, and either --table or --query.")

    def read(self) -> Baskets:
        progress = sys.stderr.isatty()
        if self.sql:
            from sqlalchemy import text

            sql = dict(self.sql)
            is_sqlite = "://" not in self.source or self.source.startswith("sqlite")
            if is_sqlite:  # which calls any text greater than any number
                sql["params"] = {
                    name: json.loads(value) if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", value) else value
                    for name, value in sql.get("params", {}).items()
                }
            rows = sql.pop("table", None) or text(sql.pop("query"))
            baskets = fpcore.read_sql(self.source, rows, **self.roles, **sql, progress=progress)
        else:
            baskets = fpcore.read_file(self.source, **self.roles, **self.file, progress=progress)
        filters = dict(self.filters)
        if len(self.roles.get("basket", ())) > 1 and "exclude_baskets" in filters:
            filters["exclude_baskets"] = [key.split(",") for key in filters["exclude_baskets"]]
        return baskets.filter(**filters) if filters else baskets
