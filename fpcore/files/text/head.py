"""A text file's first lines, and the separator that they show."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from fpcore.encoding.layouts.shape import HEADER_WITHIN, TOO_FEW_TO_TELL
from fpcore.encoding.layouts.table import SAMPLE_ROWS
from fpcore.errors import InputError
from fpcore.files.options import FileOptions
from fpcore.files.source import FileSource
from fpcore.files.text.blocks import HEAD_BYTES, blocks_of

TABLE_SEPARATORS = ",;\t|"
SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars"}
#: These can be part of a name too, but seldom are on every line of a file that has no other separator.
_RARE_SEPARATORS = ":^~\x01\x1f"
#: A comment or a line of metadata in the files of the SPMF library.
SPMF_COMMENT = re.compile(r"\s*[@#%]")

#: Long lines are read past the usual size until there are this many, or they are very long.
_FEWEST_LINES = 30
_MOST_BYTES = 1 << 20
_NUMBERS = re.compile(r"[\d\s]*")


@dataclass(frozen=True)
class Head:
    source: FileSource
    #: The first lines with their ends, from after the skipped ones.
    lines: list[str]
    skip_lines: int
    #: The separator that the user or the file itself names.
    given_sep: str | None

    @classmethod
    def of(cls, source: FileSource, file: FileOptions) -> "Head":
        lines = first_lines(source, file.skip_rows)
        # Excel reads a first line such as `sep=;`, and so some exports write one.
        if lines and (hint := re.fullmatch(r'"?sep=([^"\r\n])"?\1*\s*', lines[0])):
            return cls(source, lines[1:], file.skip_rows + 1, file.sep or hint[1])
        return cls(source, lines, file.skip_rows, file.sep)

    @cached_property
    def has_spmf_comments(self) -> bool:
        """Whether this is a file of numbered items, in which no item can start as a comment does."""
        numbers = [line for line in self.lines if not SPMF_COMMENT.match(line)]
        if not all(map(_NUMBERS.fullmatch, numbers)):
            return False
        return any(map(str.strip, numbers)) or "".join(self.lines[:1]).startswith(("@CONVERTED_FROM", "@ITEM="))

    @cached_property
    def table_separator(self) -> str:
        """The one separator that every line has equally often, or else the commonest."""
        bare = self._bare_lines(HEADER_WITHIN)
        even = [
            sep
            for sep in TABLE_SEPARATORS
            if len(counts := {line.count(sep) for line in bare}) == 1 and 0 not in counts
        ]
        if self.given_sep is None and len(even) == 1 and len(bare) > TOO_FEW_TO_TELL:
            return even[0]
        return self.separator

    @cached_property
    def separator(self) -> str:
        """The commonest separator. Spaces and bars can be part of a name, so they are never assumed."""
        if self.given_sep is not None:
            return self.given_sep
        bare, name = self._bare_lines(), self.source.name
        uses = Counter({sep: sum(sep in line for line in bare) for sep in SEPARATOR_NAMES})
        is_spmf = any(line.startswith("@") for line in bare) and self.has_spmf_comments
        if is_spmf or (self.source.has_suffix(".dat") and uses[" "] >= max(uses[","], uses[";"])):
            return " "
        (sep, most), (other, fewer) = Counter({sep: uses[sep] for sep in ",;\t"}).most_common(2)
        if uses["\t"] and 2 * uses["\t"] >= most:  # Names hold commas, but not tabs.
            return "\t"
        if 4 * fewer > most:
            both = f"{SEPARATOR_NAMES[sep]} and {SEPARATOR_NAMES[other]}"
            raise InputError(f"{name} has both {both}. Say which separates items: sep={sep!r} or sep={other!r}.")
        for other in "| ":
            if 2 * uses[other] > len(bare) and (not most or (other == "|" and uses[other] > most)):
                raise InputError(
                    f"{name} has {SEPARATOR_NAMES[other]} in its lines. If they separate items, pass "
                    f"sep={other!r}; if not, sep=','."
                )
        for other in _RARE_SEPARATORS if not most and len(bare) > TOO_FEW_TO_TELL else "":
            if 10 * sum(other in line for line in bare) > 7 * len(bare):
                raise InputError(
                    f"{name} has {other!r} in its lines. If that separates fields, pass sep={other!r}; if not, sep=','."
                )
        return sep

    @property
    def list_separator(self) -> str:
        """The separator that most lines have, or else a comma, since a list may well have only one column."""
        bare = self._bare_lines()
        ((sep, n_lines),) = Counter({sep: sum(sep in line for line in bare) for sep in ",;\t"}).most_common(1)
        return self.given_sep or (sep if 2 * n_lines > len(bare) else ",")

    def _bare_lines(self, most: int = SAMPLE_ROWS) -> list[str]:
        """Return the lines that are not blank, with a letter in place of each quoted field."""
        lines = (re.sub(r'"[^"]*"', "x", line) if '"' in line else line for line in self.lines[:most])
        return [bare for line in lines if (bare := line.strip(" \r\n")).strip()]


def first_lines(source: FileSource, skip_lines: int) -> list[str]:
    lines: list[str] = []
    size = 0
    with source.reading(), closing(blocks_of(source, skip_lines, HEAD_BYTES)) as blocks:
        for block in blocks:
            lines += islice(io.StringIO(block.decode(), newline=""), SAMPLE_ROWS - len(lines))
            size += len(block)
            if _is_enough(lines, size):
                break
    return lines


def _is_enough(lines: Sequence[str], size: int) -> bool:
    return len(lines) >= SAMPLE_ROWS or size >= (HEAD_BYTES // 2 if len(lines) >= _FEWEST_LINES else _MOST_BYTES)
