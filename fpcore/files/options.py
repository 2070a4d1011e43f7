"""What the user said about how a file is written."""

import codecs
from dataclasses import dataclass
from typing import Self

from fpcore.errors import ArgumentError
from fpcore.model.columns import Names
from fpcore.model.limits import MAX_ROWS
from fpcore.runtime.arguments import check_int

#: What databases write for a missing value when they export text.
DEFAULT_NULL_VALUES = ("NULL", "\\N")


@dataclass(frozen=True)
class FileOptions:
    sep: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    skip_columns: int = 0
    sheets: tuple[str, ...] = ()
    header: bool = True
    null_values: tuple[str, ...] = DEFAULT_NULL_VALUES
    #: Those of `null_values` that are text where they have quotes. Databases write the default ones so, but an export
    #: that quotes every field also quotes the ones that a user names.
    bare_nulls: tuple[str, ...] = DEFAULT_NULL_VALUES
    float_ids: bool = False

    @classmethod
    def of(
        cls,
        *,
        sep: str | None,
        encoding: str | None,
        skip_rows: int,
        skip_columns: int,
        sheet: Names,
        header: bool,
        null_values: Names,
        float_ids: bool,
    ) -> Self:
        """Check a user's arguments."""
        sep = "\t" if sep == r"\t" else sep
        if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0'):
            raise ArgumentError(f"sep= must be one ASCII character, such as ';', not {sep!r}.")
        if not isinstance(header, bool):
            raise ArgumentError(f"header= must be True or False, not {header!r}. To skip a title, use skip_rows=.")
        return cls(
            sep=sep,
            encoding=_text_encoding(encoding or "utf-8"),
            skip_rows=check_int("skip_rows", skip_rows, least=0, most=MAX_ROWS),
            skip_columns=check_int("skip_columns", skip_columns, least=0, most=MAX_ROWS),
            sheets=() if sheet is None else _texts("sheet", sheet),
            header=header,
            null_values=DEFAULT_NULL_VALUES
            if null_values is None
            else tuple(map(str.strip, _texts("null_values", null_values))),
            bare_nulls=DEFAULT_NULL_VALUES if null_values is None else (),
            float_ids=float_ids,
        )

    def refuse_unused(self, source: str, format: str) -> None:
        """Refuse each option that is given but means nothing for a file of this format."""
        text, sheet = ("text",), ("workbook",)
        uses = {
            "sep": (self.sep is not None, text),
            "encoding": (self.encoding != "utf-8", (*text, "JSON Lines", "ARFF")),
            "sheet": (bool(self.sheets), sheet),
            "skip_rows": (self.skip_rows > 0, text + sheet),
            "skip_columns": (self.skip_columns > 0, text + sheet),
            "header": (not self.header, text + sheet),
            "null_values": (not self.bare_nulls, text + sheet),
            "float_ids": (self.float_ids, text + sheet),
        }
        for argument, (is_given, formats) in uses.items():
            if is_given and format not in formats:
                raise ArgumentError(
                    f"{argument}= is for {' and '.join(formats)} files, and {source} is a {format} file."
                )


def _texts(argument: str, given: Names) -> tuple[str, ...]:
    texts = given if isinstance(given, list | tuple | set) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise ArgumentError(f"{argument}= must be text or a list of texts, not {given!r}.")
    return tuple(dict.fromkeys(map(str, texts)))


def _text_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)  # This refuses codecs such as hex, which `codecs.lookup` knows.
    except (LookupError, TypeError, ValueError):
        raise ArgumentError(f"encoding={encoding!r} is not a text encoding. Try 'cp1252' or 'utf-16'.") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")
