"""Categories from a column and from a mapping."""

import pyarrow as pa
import pytest

from fpcore import ArgumentError, InputError
from fpcore.columnar.arrays import take_or_null
from fpcore.encoding.categories import with_categories
from fpcore.encoding.subsets import filter_baskets
from tests.encoding.support import contents, encode

SHOP = {"basket": [1, 1, 2, 2], "item": [20, 40, 20, 60], "name": ["tea", "jam", "tea", "bun"]}


def category_of(baskets):
    catalog = baskets.catalog
    categories = take_or_null(catalog.categories.values, catalog.categories.codes)
    return dict(zip(catalog.items.to_pylist(), categories.to_pylist(), strict=True))


def known(baskets):
    return baskets.catalog.items.filter(baskets.catalog.known).to_pylist()


def test_the_commonest_category_wins():
    rows = {"basket": range(8), "item": list("aaaaabbc"), "kind": [None, None, "z", "z", "w", "y", "x", None]}
    baskets = encode(rows, category="kind")
    assert category_of(baskets) == {"a": "z", "b": "x", "c": None}
    assert baskets.catalog.categories.values.to_pylist() == ["x", "z"]
    with pytest.raises(ArgumentError, match="category= needs one item a row"):
        encode({"item": [["a"]], "kind": ["x"]}, None, category="kind")


@pytest.mark.parametrize("form", ["mapping", "arrow", "pandas", "series", "polars", "lazy", "reversed"])
def test_unsold_items_become_known(form):
    mapping = {"30": "x", "20": "y", "10": None, "60": "x"}
    given = pa.table({"item": list(mapping), "kind": list(mapping.values())})
    if form in ("pandas", "series"):
        pytest.importorskip("pandas")
        given = given.to_pandas() if form == "pandas" else given.to_pandas().set_index("item")["kind"]
    elif form in ("polars", "lazy"):
        given = pytest.importorskip("polars").from_arrow(given)
        given = given.lazy() if form == "lazy" else given
    elif form != "arrow":
        given = mapping if form == "mapping" else given.select([1, 0])
    before = encode(SHOP, label="name")
    baskets = with_categories(before, given)
    assert list(category_of(baskets).items()) == [(10, None), (20, "y"), (30, "x"), (40, None), (60, "x")]
    assert baskets.catalog.labels.to_pylist() == [None, "tea", None, "jam", "bun"]
    assert known(baskets) == [10, 20, 30, 60]
    assert contents(baskets) == contents(before) and baskets.n_items == 3


@pytest.mark.filterwarnings("ignore:exclude_items")
def test_excluded_items_stay_excluded_in_either_order():
    mapping = dict.fromkeys([10, 20, 30, 40], "x")
    first = with_categories(filter_baskets(encode(SHOP), [30, 40]), mapping)
    second = filter_baskets(with_categories(encode(SHOP), mapping), [30, 40])
    assert known(first) == known(second) == [10, 20]
    assert first.n_items == second.n_items == 2


def test_mappings_that_are_refused():
    baskets = encode(SHOP)
    with pytest.raises(InputError, match="20 has two categories, 'x' and 'y'"):
        with_categories(baskets, pa.table({"sku": [20, 40, 40, 20], "kind": list("xzzy")}))
    for mapping in {"020": "x"}, {"tea": "x"}, {}:
        with pytest.raises(InputError, match="match no item that was sold"):
            with_categories(baskets, mapping)
    for other in pa.table(SHOP), [20, 40]:
        with pytest.raises(ArgumentError, match="with_categories takes"):
            with_categories(baskets, other)
    with pytest.warns(UserWarning, match="left out 1 of its entries.*'040'"):
        assert category_of(with_categories(baskets, {"20": "x", "040": "y"}))[40] is None
