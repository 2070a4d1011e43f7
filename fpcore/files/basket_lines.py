"""One basket a line."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from fpcore.baskets import Baskets
from fpcore.errors import InputError
from fpcore.files.fields import trimmed
from fpcore.files.layout import check_layout, choose_separator
from fpcore.files.source import FileSource, NumberedRow
from fpcore.lists import encode_baskets

SAMPLE_ROWS = 2000


def text_rows(source: FileSource, sep: str | None) -> Iterator[NumberedRow]:
    head = source.head()[:SAMPLE_ROWS]
    hinted = bool(head) and head[0].strip("\r\n")[:-1] == "sep="  # as Excel reads and some exports write
    sep = sep or (head[0][4] if hinted else choose_separator(head, source.name, source.has_suffix(".dat")))
    if sep != " " or any('"' in line for line in head):
        return islice(source.rows(sep), hinted, None)
    return _words(source)


def _words(source: FileSource) -> Iterator[NumberedRow]:
    with source.lines() as lines:
        yield from enumerate(map(str.split, lines), source.skip_rows + 1)


def read_basket_lines(rows: Iterable[NumberedRow], source: FileSource, skip_columns: int, check: bool) -> Baskets:
    """A basket's key is its line number."""
    rows = iter(rows)
    sample = list(islice(rows, SAMPLE_ROWS))
    if check:
        check_layout([fields[skip_columns:] for _, fields in sample], source.name, source.skip_rows, skip_columns)
    numbers = array("q")

    def baskets() -> Iterator[list[str]]:
        for number, fields in chain(sample, rows):
            if text := "".join(fields).strip():
                if check and "\n" in text:
                    raise InputError(
                        f"An item on line {number} of {source.name} runs over several lines. Check its quotes. "
                        "If the file is right as it is, pass check_layout=False."
                    )
                numbers.append(number)
                yield fields[skip_columns:] if skip_columns else fields

    return encode_baskets(baskets(), source.name, trimmed, numbers)
