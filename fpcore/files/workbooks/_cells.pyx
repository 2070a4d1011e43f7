"""Finds the cells in a sheet's XML. It reads a cell's value only if that is a plain number or plain text."""

import numpy as np

from libc.stdint cimport INT32_MAX, int64_t, uint8_t
from libc.string cimport memcpy, strchr, strlen, strncmp, strspn

cdef enum:
    SHORTEST_CELL = 9  # <c r="A1"
    MOST_DIGITS = 15  # A double holds such a number exactly.
    MOST_LETTERS = 3
    ALPHABET_SIZE = 26
    SHEET_ROWS = 1 << 20

# These are the members of `CellContent` in plain_cells.py.
cdef enum:
    OTHER, NUMBER, SHARED_TEXT, OWN_TEXT, FRACTION

# These are the fields of `CELL` in plain_cells.py.
cdef packed struct Cell:
    int64_t value
    int row
    int column
    int style
    uint8_t kind


cdef inline bint skip(const char **at, const char *text) noexcept nogil:
    """Move past `text`, if that comes next. It is always a literal, so the compiler knows its length."""
    cdef size_t length = strlen(text)
    if at[0][0] != text[0] or strncmp(at[0], text, length) != 0:
        return False
    at[0] += length
    return True


cdef inline int64_t read_number(const char **at) noexcept nogil:
    """Move past some digits and return their number, or -1 if there are none."""
    cdef int64_t number = 0, n_digits = 0
    while c'0' <= at[0][0] <= c'9' and n_digits < MOST_DIGITS:
        number = 10 * number + (at[0][0] - c'0')
        n_digits += 1
        at[0] += 1
    return number if n_digits else -1


cdef inline bint read_position(const char **at, Cell *cell) noexcept nogil:
    """Read a reference such as `AB12"`. Rows and columns count from 0."""
    cdef int64_t row, column = 0, n_letters = 0
    while c'A' <= at[0][0] <= c'Z' and n_letters < MOST_LETTERS:
        column = ALPHABET_SIZE * column + (at[0][0] - c'A' + 1)
        n_letters += 1
        at[0] += 1
    row = read_number(at)
    cell.row, cell.column = <int>(row - 1), <int>(column - 1)
    return column > 0 and 0 < row <= SHEET_ROWS and skip(at, '"')


cdef inline char *keep_text(char *texts, const char *start, size_t length) noexcept nogil:
    """Put some text at `texts` with a NUL, and return where it ends."""
    memcpy(texts, start, length)
    texts[length] = 0
    return texts + length + 1


cdef inline char *read_value(const char **at, Cell *cell, char *texts) noexcept nogil:
    """Read the rest of a cell, from after its style. Keep a fraction as text, and return where the texts end."""
    cdef uint8_t kind = SHARED_TEXT if skip(at, ' t="s"') else NUMBER
    cdef const char *start
    cdef size_t length
    cdef bint is_negative
    cell.kind = OTHER
    if kind == NUMBER:
        skip(at, ' t="n"')
    if not skip(at, "><v>"):
        return texts
    start = at[0]
    is_negative = kind == NUMBER and skip(at, "-")
    cell.value = read_number(at)
    if kind == NUMBER and skip(at, "."):
        kind = FRACTION
        at[0] += strspn(at[0], "0123456789")
    length = at[0] - start
    if cell.value < 0 or not skip(at, "</v></c>"):
        return texts
    cell.kind = kind
    cell.value = -cell.value if is_negative else cell.value
    return keep_text(texts, start, length) if kind == FRACTION else texts


cdef inline char *read_own_text(const char **at, Cell *cell, char *texts) noexcept nogil:
    """Read the rest of a cell that holds its text itself. Keep that, and return where the texts end."""
    cdef const char *start
    cdef size_t length
    cell.kind = OTHER
    if not (skip(at, "<t>") or skip(at, '<t xml:space="preserve">')) or strchr(at[0], c'<') == NULL:
        return texts
    start = at[0]
    length = strchr(start, c'<') - start
    at[0] += length
    if not skip(at, "</t></is></c>"):
        return texts
    cell.kind = OWN_TEXT
    return keep_text(texts, start, length)


cdef inline bint ends_empty(const char **at) noexcept nogil:
    """Tell whether a cell has nothing after its style."""
    cdef const char *end = at[0]
    skip(&end, ' t="n"')
    skip(&end, " ")
    return skip(&end, "/>") or skip(&end, "></c>")


def scan_cells(bytes xml, dtype):
    """Return the cells that are not empty, and their own texts and fractions, each followed by NUL.

    Return None if some cell is not written in the usual way.
    """
    cdef uint8_t[::1] texts = np.empty(len(xml) + 1, np.uint8)
    cdef char *texts_end = <char *>&texts[0]
    found = np.empty(len(xml) // SHORTEST_CELL + 1, dtype)
    cdef Cell[::1] cells = found
    cdef const char *at = xml
    cdef int64_t style, n_cells = 0
    cdef bint is_usual = b"\0" not in xml
    with nogil:
        while is_usual:
            at = strchr(at, c'<')
            if at == NULL:
                break
            at += 1
            if at[0] == c'!':  # A comment could hide cells.
                is_usual = False
            elif at[0] == c'c' and (at[1] <= c' ' or at[1] == c'>' or at[1] == c'/'):
                is_usual = skip(&at, 'c r="') and read_position(&at, &cells[n_cells])
                style = read_number(&at) if skip(&at, ' s="') else 0
                skip(&at, '"')
                cells[n_cells].style = <int>min(style, <int64_t>INT32_MAX)
                if not is_usual or ends_empty(&at):
                    continue
                if skip(&at, ' t="inlineStr"><is>'):
                    texts_end = read_own_text(&at, &cells[n_cells], texts_end)
                else:
                    texts_end = read_value(&at, &cells[n_cells], texts_end)
                n_cells += 1
    if not is_usual:
        return None
    return found[:n_cells].copy(), np.asarray(texts)[:texts_end - <char *>&texts[0]].tobytes()
