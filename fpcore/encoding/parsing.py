"""Says which text is missing and which is a number, alike for `where=`, `value=` and `time=`.

A parser takes what `filled_texts` gives, and returns NULL for text that it cannot read. Its caller words the refusal.
"""

from collections.abc import Set
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import (
    as_arrow,
    as_flags,
    as_mask,
    as_numpy,
    marks_of,
    null_unless,
    starts_of,
    string_buffers,
    strings_from,
    text_array,
)
from fpcore.errors import InputError
from fpcore.model.notation import DecimalMark

_MISSING = ("", "NaN", "nan", "NAN")
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
#: Narrow and no-break spaces, and full-width digits.
_VARIANT_FORMS = r"[\x{a0}\x{2009}\x{202f}\x{ff10}-\x{ff19}]"
_MINUS = r"\-\x{2212}"
#: Letters count only if they are known, since those of `SKU12` or `2 DOZ` are no currency. A cent is another unit.
_CURRENCY = (
    r"[A-Z]{0,3}[^\P{Sc}¢]|\$[A-Z]{2,3}|(?:[Kk]r|Fr|Rs|Rp)\.?|zł|Kč|Ft|lei|円|元|RM|TL|AED|ARS|AUD|BGN|BRL|CAD|CHF|CLP"
    r"|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|KRW|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|RON|RUB"
    r"|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|XAF|XOF|ZAR"
)
#: Some exports put an apostrophe before a minus, so that a spreadsheet sees no formula.
_MONEY = (
    rf"^'?[(+{_MINUS}]? *(?P<before>{_CURRENCY})? *[(+{_MINUS}]?"
    rf"(?P<digits>\d(?:[\d.,'\x{{2019}} ]*\d)?)"
    rf"[){_MINUS}]? *(?P<after>{_CURRENCY})?[){_MINUS}]?$"
)
#: A till may leave out the zero before the mark, and a spreadsheet's accounting format writes zero as a dash.
_ZEROS_LEFT_OUT = {
    rf"^((?:\D*[\p{{Sc}}(+ {_MINUS}])?)([.,]\d)": r"\10\2",
    rf"^({_CURRENCY}) *[{_MINUS}\x{{2013}}]$": r"\1 0",
    rf"^[{_MINUS}\x{{2013}}] *({_CURRENCY})$": r"0 \1",
}
_NO_SIGN = rf"[^()+{_MINUS}]*"
_ONE_SIGN = rf"^{_NO_SIGN}(?:[+{_MINUS}]|\({_NO_SIGN}\))?{_NO_SIGN}$"
#: These digits are a thousand times as much by one decimal mark as by the other.
_TWO_WAYS = r"^[1-9]\d{0,2}[.,]\d{3}$"


class Numbers(NamedTuple):
    #: Each number in a spelling that Arrow can cast. It stays text, so that no digit is lost.
    texts: pa.Array
    currencies: frozenset[str] = frozenset()


def filled_texts(texts: pa.Array) -> pa.Array:
    """The texts trimmed, with plain digits and spaces, and with NULL for each that is blank or NaN."""
    if pc.string_is_ascii(texts).false_count and (varies := pc.match_substring_regex(texts, _VARIANT_FORMS)).true_count:
        texts = pc.if_else(varies, pc.utf8_normalize(texts, "NFKC"), texts)
    texts = pc.utf8_trim_whitespace(texts)
    missing = pc.is_in(texts, text_array(_MISSING))
    return null_unless(pc.invert(missing), texts) if missing.true_count else texts


def unread_marks(texts: pa.Array, parsed: pa.Array) -> NDArray[np.bool_]:
    """Marks the texts that a parser could not read."""
    return as_mask(texts.is_valid()) & as_mask(parsed.is_null())


def parse_numbers(texts: pa.Array, decimal: DecimalMark | None) -> Numbers:
    """Read plain numbers and money. With no `decimal`, `1,200` is read only if another text shows the mark."""
    if not pc.ascii_is_decimal(texts).false_count:
        return Numbers(texts)
    offsets, data = string_buffers(texts)
    offsets, data = offsets.astype(np.int64) - offsets[0], data[offsets[0] : offsets[-1]]
    is_digit = (data >= ord("0")) & (data <= ord("9"))
    follows_digit = np.append(False, is_digit)
    follows_digit[offsets] = False
    follows_digit = follows_digit[:-1]

    # Patterns are slow, so they see only the few distinct shapes, in which every digit but a leading zero is 9.
    nines = np.where(is_digit & (follows_digit | (data != ord("0"))), np.uint8(ord("9")), data)
    encoded = null_unless(texts.is_valid(), strings_from(offsets, nines).view(pa.large_string())).dictionary_encode()
    shapes, places = encoded.dictionary, encoded.indices
    is_plain = _matches(shapes, r"^[+-]?\d+$" if decimal == "," else _PLAIN)
    plain = pc.ascii_ltrim(texts, "+") if ord("+") in data else texts
    if is_plain.all():
        return Numbers(plain)
    for pattern, with_zero in _ZEROS_LEFT_OUT.items():
        if _matches(shapes, pattern).any():
            return parse_numbers(pc.replace_substring_regex(texts, pattern, with_zero), decimal)
    is_money, currencies = _money_marks(shapes, is_plain, decimal)

    is_mark = (data == ord(decimal or ".")) & follows_digit
    kept = is_digit | is_mark
    digits = strings_from(starts_of(kept)[offsets], np.where(is_mark, np.uint8(ord(".")), data)[kept])
    digits = digits.view(pa.large_string()).cast(texts.type)
    is_negative = as_flags(_matches(shapes, f"[({_MINUS}]")).take(places)
    signed = pc.if_else(is_negative, pc.binary_replace_slice(digits, 0, 0, "-"), digits)
    plain = null_unless(as_flags(is_plain).take(places), plain)
    return Numbers(pc.if_else(as_flags(is_money).take(places), signed, plain), currencies)


def _money_marks(
    shapes: pa.Array, is_plain: NDArray[np.bool_], decimal: DecimalMark | None
) -> tuple[NDArray[np.bool_], frozenset[str]]:
    """Mark the texts that are numbers but not plain ones, and name their currencies."""
    before, digits, after = pc.extract_regex(shapes, _MONEY).flatten()
    mark, other = (",", r"\.") if decimal == "," else (r"\.", ",")
    # India groups the digits above a thousand in twos.
    groups = (rf"(?:{gap}\d{{2}})*(?:{gap}\d{{3}})+" for gap in (other, " ", r"['\x{2019}]"))
    is_number = _matches(digits, rf"^(?:\d+|[1-9]\d{{0,2}}(?:{'|'.join(groups)}))(?:{mark}\d+)?$")
    is_number &= _matches(shapes, _ONE_SIGN)
    if decimal is None:
        is_doubtful = _matches(digits, _TWO_WAYS)
        if not (is_number & ~is_doubtful & _matches(digits, "[.,]")).any():
            is_number &= ~is_doubtful
    is_money = is_number & ~is_plain
    # In `$4.50 USD`, the code says which currency the sign stands for.
    before = null_unless(as_flags(~(_matches(after, "^[A-Z]{3}$") & _matches(before, r"\p{Sc}"))), before)
    signs = (side.filter(as_flags(is_money)).unique().to_pylist() for side in (before, after))
    return is_money, frozenset(sign.rstrip(".") for side in signs for sign in side if sign)


def _matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return as_mask(pc.and_kleene(pc.match_substring_regex(texts, pattern), texts.is_valid()))


def decimal_advice(text: str, decimal: DecimalMark | None) -> str | None:
    """What to do about a text that was not read, if its decimal mark is the cause."""
    texts = filled_texts(text_array([text]))
    by_point, by_comma = (parse_numbers(texts, mark).texts[0].as_py() for mark in (".", ","))
    if decimal is not None:
        is_other = (by_comma if decimal == "." else by_point) is not None
        return f"The decimal mark was given as {decimal!r}, and every cell must follow it." if is_other else None
    if by_comma is None:
        return None
    if by_point is None:
        return "If the comma is its decimal mark, pass decimal=','."
    return (
        f"Its decimal mark is never guessed: pass decimal='.' if it is {by_point}, or decimal=',' if it is {by_comma}."
    )


def refuse_two_currencies(name: str, currencies: Set[str]) -> None:
    if len(currencies) > 1:
        raise InputError(
            f"The amounts for {name!r} are in {' and '.join(map(repr, sorted(currencies)))}, which cannot be added or "
            "compared. Convert them to one currency, or keep the rows of one by a where= on their text."
        )


def exponent_marks(numbers: pa.Array) -> NDArray[np.bool_]:
    """Marks the parsed numbers that are written with an exponent. None may be NULL."""
    offsets, data = string_buffers(numbers)
    characters = data[offsets[0] : offsets[-1]]
    letters = np.flatnonzero((characters == ord("e")) | (characters == ord("E"))) + offsets[0]
    return marks_of(np.searchsorted(offsets, letters, "right") - 1, len(numbers))


def decimal_places(numbers: pa.Array) -> NDArray[np.int64]:
    """The decimal places that each parsed number is written with. None may be NULL."""
    points = _integers(pc.find_substring(numbers, "."))
    places = np.where(points < 0, 0, lengths_of(numbers) - points - 1)
    if len(scientific := np.flatnonzero(exponent_marks(numbers))):
        parts = pc.extract_regex(numbers.take(as_arrow(scientific)), r"(?:\.(?P<fraction>\d*))?[eE]\+?(?P<exponent>.*)")
        places[scientific] = np.maximum(lengths_of(parts.field("fraction")) - _integers(parts.field("exponent")), 0)
    return places


def lengths_of(texts: pa.Array) -> NDArray[np.int64]:
    return _integers(pc.binary_length(texts))


def _integers(values: pa.Array) -> NDArray[np.int64]:
    return as_numpy(values.cast(pa.int64()), np.int64)
