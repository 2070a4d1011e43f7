"""Reads the `value=` and `quantity=` columns, and adds up the amount of each item in each basket."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import Codes, as_arrow, as_doubles, as_numpy, is_number, is_text, text_scalar
from fpcore.columnar.codes import TupleCodes, recode
from fpcore.columnar.text import plain_text
from fpcore.encoding.canonical import CanonicalValues
from fpcore.encoding.parsing import decimal_advice, decimal_places, filled_texts, parse_numbers, refuse_two_currencies
from fpcore.errors import InputError
from fpcore.model.amounts import MAX_DIGITS, Amounts, Limbs, add_at, limbs_of
from fpcore.model.notation import DecimalMark
from fpcore.model.ranked import RankedBaskets
from fpcore.runtime import parallel

#: Two factors of this many digits can be multiplied within the 76 digits of Arrow's widest decimal.
_FACTOR_DIGITS = 37
#: Sums keep a decimal column's own scale up to this, so that their type does not change with the data. Floats that have
#: no more decimal places than this, as prices do, are taken for the decimals that they print as.
_USUAL_SCALE = 6


class _Rows(NamedTuple):
    """Some rows, as raw codes."""

    baskets: Codes
    items: Codes
    amounts: Codes


@dataclass(frozen=True)
class _FixedPoint:
    #: Whole numbers, as Arrow decimals.
    units: pa.Array
    #: A unit is 10 to the power of minus this.
    scale: int


class AmountRows:
    """Keeps each row's raw amount until the baskets are ranked. `names` are the columns whose product it is."""

    def __init__(self, names: tuple[str, ...], decimal: DecimalMark | None) -> None:
        self._names, self._decimal = names, decimal
        #: It numbers the distinct pairs of a value and a quantity, so that each product is worked out once.
        self._factors = TupleCodes(len(names))
        self._batches: list[_Rows] = []

    def add(self, baskets: Codes, items: Codes, codes: Mapping[str, Codes]) -> None:
        """Take some rows, from one thread at a time."""
        self._batches.append(_Rows(baskets, items, self._factors.encode([codes[name] for name in self._names])))

    def finish(
        self,
        canonical: Mapping[str, CanonicalValues],
        ranked: RankedBaskets,
        basket_places: Codes | None,
        item_places: Codes | None,
    ) -> Amounts:
        columns = [canonical[name] for name in self._names]
        numbers = [_as_numbers(name, canonical[name].values, self._decimal) for name in self._names]
        places = self._places(columns)
        limbs, scale, type = self._distinct_amounts(numbers, places)

        def cells_of(rows: _Rows) -> np.ndarray:
            return ranked.cells_at(recode(rows.baskets, basket_places), recode(rows.items, item_places))

        totals = np.zeros((len(ranked.paths), limbs.shape[1]), np.int64)
        found = parallel.run(cells_of, self._batches, parallel.threads_for(len(ranked.paths)))
        for cells, rows in zip(found, self._batches, strict=True):
            add_at(totals, cells, limbs.take(rows.amounts, axis=0))
        totals[0] = 0  # The rows that were dropped were all sent to this cell, which holds no item.
        return Amounts(totals, scale, type, self._negative_rows(numbers, places))

    def _places(self, columns: list[CanonicalValues]) -> list[Codes]:
        """Each raw code's place among each column's values, or -1 if that value is missing."""
        if len(columns) == 1:
            (column,) = columns
            return [np.arange(len(column.values), dtype=np.int32) if column.places is None else column.places]
        return [recode(raw, column.places) for raw, column in zip(self._factors.distinct(), columns, strict=True)]

    def _negative_rows(self, numbers: list[pa.Array], places: list[Codes]) -> dict[str, int]:
        counts = {}
        for name, values, each in zip(self._names, numbers, places, strict=True):
            is_negative = np.append(np.append(as_doubles(values) < 0, False)[each], False)
            if is_negative.any():
                counts[name] = sum(int(np.count_nonzero(is_negative[rows.amounts])) for rows in self._batches)
        return counts

    def _distinct_amounts(self, numbers: list[pa.Array], places: list[Codes]) -> tuple[Limbs, int, pa.DataType]:
        """The limbs for each raw code, with their scale and the type of their sums. The code -1 leads to a zero."""
        complete = np.flatnonzero(np.logical_and.reduce([each >= 0 for each in places]))
        factors = [values.take(as_arrow(each[complete])) for values, each in zip(numbers, places, strict=True)]
        product, type = _multiply(" times ".join(map(repr, self._names)), factors)
        known = limbs_of(product.units)
        limbs = np.zeros((len(places[0]) + 1, known.shape[1]), np.int64)
        limbs[complete] = known
        return limbs, product.scale, type


def _as_numbers(name: str, values: pa.Array, decimal: DecimalMark | None) -> pa.Array:
    """A column's values, if they are finite numbers or the text of such. Blank text adds nothing."""
    if is_text(values.type):
        texts = filled_texts(values).fill_null(text_scalar("0"))
        values, currencies = parse_numbers(texts, decimal)
        refuse_two_currencies(name, currencies)
        others = texts.filter(values.is_null())
    elif is_number(values.type):
        others = values.filter(pc.is_inf(values)) if pa.types.is_floating(values.type) else values[:0]
    else:
        others = values
    if len(others):
        other = others[0].as_py()
        advice = (isinstance(other, str) and decimal_advice(other, decimal)) or (
            "Give numbers such as 1234.5 or $1,234.50. If the line is one of units or notes, leave it out with where=. "
            "If a file writes this for no amount, list it in null_values=."
        )
        raise InputError(f"Column {name!r} holds {other!r}, which is not a number that can be added up. {advice}")
    return values if len(values) else pa.nulls(0, values.type if is_number(values.type) else pa.int64())


def _multiply(what: str, factors: list[pa.Array]) -> tuple[_FixedPoint, pa.DataType]:
    """The factors' product, and the type for its sums. It is exact, unless floats or text have too many digits."""
    types = [factor.type for factor in factors]
    product = _exact_product(factors)
    if any(map(pa.types.is_floating, types)) or (product is None and any(map(is_text, types))):
        product, type = product or _rounded_product(factors), pa.float64()
    elif product is not None:
        is_whole = product.scale == 0 and not any(map(pa.types.is_decimal, types))
        type = pa.int64() if is_whole else pa.decimal128(38, product.scale)
    if product is None:
        raise InputError(
            f"{what} needs more than {MAX_DIGITS} digits, so its sums could overflow. Round it, or use larger units."
        )
    return product, type


def _exact_product(factors: list[pa.Array]) -> _FixedPoint | None:
    """The product, or None if it has too many digits."""
    with suppress(pa.ArrowInvalid):
        fixed = [each for factor in factors if (each := _as_fixed_point(factor))]
        scale = sum(each.scale for each in fixed)
        if len(fixed) == len(factors) and scale <= MAX_DIGITS:
            units = fixed[0].units if len(fixed) == 1 else pc.multiply(*(each.units for each in fixed))
            return _FixedPoint(units.cast(pa.decimal128(MAX_DIGITS, 0)), scale)
    return None


def _as_fixed_point(numbers: pa.Array) -> _FixedPoint | None:
    whole = pa.decimal256(_FACTOR_DIGITS, 0)
    if pa.types.is_integer(numbers.type):
        return _FixedPoint(numbers.cast(whole), 0)
    if pa.types.is_floating(numbers.type):
        floats = as_numpy(numbers, f"f{numbers.type.byte_width}")
        for scale in range(_USUAL_SCALE + 1):
            if np.abs(floats).max(initial=0) >= 2**53 / 10**scale:
                break
            units = np.rint(floats.astype(np.float64) * 10**scale)
            if ((units / 10**scale).astype(floats.dtype) == floats).all():
                return _FixedPoint(as_arrow(units.astype(np.int64)).cast(whole), scale)
        return None
    texts = plain_text(numbers)
    scale = max(int(decimal_places(texts).max(initial=0)), min(getattr(numbers.type, "scale", 0), _USUAL_SCALE))
    # Arrow's parser wraps around, with no error, on a number that is far too long.
    largest = np.abs(as_doubles(texts)).max(initial=0)
    if scale > MAX_DIGITS or largest >= 10.0 ** (_FACTOR_DIGITS - scale):
        return None
    return _FixedPoint(texts.cast(pa.decimal256(_FACTOR_DIGITS, scale)).view(whole), scale)


def _rounded_product(factors: list[pa.Array]) -> _FixedPoint | None:
    """The product in floats, rounded to the smallest unit in which the largest one fits."""
    floats = [as_doubles(factor) for factor in factors]
    with np.errstate(over="ignore", invalid="ignore"):
        product = np.prod(floats, axis=0)
    largest = np.abs(product).max(initial=1)
    if not largest < 10.0 ** (MAX_DIGITS - 1):
        return None
    scale = MAX_DIGITS - 2 - math.floor(math.log10(largest))
    return _FixedPoint(as_arrow(product).cast(pa.decimal128(MAX_DIGITS, scale)), scale)
