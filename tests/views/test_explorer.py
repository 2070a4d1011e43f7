"""The explorer, in a real browser. Every test also checks that the page logs no error and asks for nothing."""

import base64
import csv
import re
import zlib
from datetime import date, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest
from sqlalchemy import text

import fpcore
from tests.support import browser, hostile
from tests.support.servers import unavailable
from tests.support.shops import lines
from tests.views import made_up
from tests.views.periods import AFTER, BEFORE, CATEGORIES

NAMES = {"t": "Green tea", "m": "Milk", "c": "Café noir", "s": "Sugar", "j": "Jam", "b": "Bread"}
BASKETS = {"north": ["tm"] * 4 + ["tms"] * 2 + ["cm"] * 3 + ["cs", "m"], "south": ["bj"] * 2 + ["bt"]}
ROWS = [
    (f"{store}{number}", item, NAMES[item], store)
    for store, baskets in BASKETS.items()
    for number, basket in enumerate(baskets)
    for item in basket
]
ROLES = {"basket": "basket", "item": "item", "label": "name"}
SHOP = lines(ROWS, "basket item name store", **ROLES)
PAIRS = SHOP.pairs(min_count=1)


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as started:
        if started is None:
            unavailable(f"THE EXPLORER IS NOT TESTED: {browser.MISSING}")
        yield started


@pytest.fixture
def explore(chromium, tmp_path):
    """Return a function that writes a result's explorer and opens it."""
    pages, complaints = [], []

    def open_page(result, title=None, **options):
        path = tmp_path / f"explorer{len(pages)}.html"
        result.to_file(path, title=title)
        page = chromium.new_page(**options)
        pages.append(page)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("#tabs" if options.get("java_script_enabled", True) else "#fallback")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert complaints == []


def shown(page, selector):
    return page.locator(selector).all_text_contents()


def partners(page):
    return shown(page, "#partners .item > bdi")


def chosen(page):
    return page.text_content("#item-name > bdi")


def search(page, words):
    page.fill("#search", words)
    page.keyboard.press("Enter")


def table(page):
    """Return each row's cells, without the items' codes."""
    return page.evaluate(
        """() => Array.from(document.querySelectorAll("#rows tr"), (row) => Array.from(row.cells, (cell) =>
            Array.from(cell.querySelectorAll("a > bdi"), (name) => name.textContent).join() || cell.textContent))"""
    )


def download(page):
    with page.expect_download() as pending:
        page.click("#download")
    with open(pending.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_it_opens_on_the_commonest_item_with_bars_and_sentences(explore):
    page = explore(PAIRS)
    assert (chosen(page), partners(page)) == ("Milk", ["Green tea", "Café noir", "Sugar"])
    assert page.text_content("#item-facts") == "Found in 10 baskets. It has 3 partners here."
    assert shown(page, ".sentence")[0] == (
        "Bought together in 6 baskets, 1.2 times as often as if they were unrelated. "
        "That is 60% of this item's baskets."
    )
    widths = [bar.bounding_box()["width"] for bar in page.locator(".fill").all()]
    assert np.divide(widths, widths[0]) == pytest.approx([1, 3 / 6, 2 / 6], abs=0.01)


def test_search_and_ranking(explore):
    page = explore(PAIRS)
    search(page, "NOIR cafe")
    assert (chosen(page), partners(page)) == ("Café noir", ["Milk", "Sugar"])
    assert "75% of this item's baskets" in shown(page, ".sentence")[0]
    page.select_option("#ranking", "lift")
    assert partners(page) == ["Sugar", "Milk"]
    assert "Confidence" not in shown(page, "#ranking option")  # It would be the other item's for half the pairs.
    search(page, "j")
    assert chosen(page) == "Jam"
    search(page, "no such thing")
    assert chosen(page) == "Jam"
    assert "No item" in page.text_content("#matches")


def test_the_graph_moves_on_and_back(explore):
    page = explore(PAIRS)
    assert shown(page, "#nodes .node") == ["Milk", "Green tea", "Café noir", "Sugar"]
    assert (page.locator(".spoke").count(), page.locator(".chord").count()) == (3, 2)
    page.click("#nodes button:has-text('Green tea')")
    assert chosen(page) == page.text_content(".centre") == "Green tea"
    page.go_back()
    page.wait_for_selector("#item-name:has-text('Milk')")


def test_the_keyboard_alone_will_do(explore):
    page = explore(PAIRS)
    for key in ["Tab"] * 4 + ["r", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    assert chosen(page) == "Café noir"
    for key in ["Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    assert chosen(page) == "Milk"


def test_the_table_sorts_filters_and_downloads(explore):
    page = explore(PAIRS)
    page.click("[data-view=table]")
    assert [row[2] for row in table(page)] == [str(pair.support_count) for pair in PAIRS.top(99)]
    page.click("th button:text-is('Lift')")
    assert sorted(table(page)[0][:2]) == ["Bread", "Jam"]
    page.click("th button:text-is('Left item')")
    assert [row[0] for row in table(page)] == sorted(pair.left_label for pair in PAIRS)
    page.click("th button:text-is('Baskets')")
    page.click("th button:text-is('Baskets')")
    page.fill("#filter", "milk")
    page.fill("[aria-label='Baskets, at least']", "3")
    assert [row[2] for row in table(page)] == ["3", "6"]
    rows = download(page)
    expected = sorted((pair for pair in PAIRS if pair.support_count >= 3), key=lambda pair: pair.support_count)
    assert list(rows[0])[:2] == ["left_label", "right_label"]
    for row, pair in zip(rows, expected, strict=True):
        assert {name: type(value)(row[name]) for name, value in pair._asdict().items()} == pair._asdict()
    page.click("#rows a:has-text('Green tea')")
    assert chosen(page) == "Green tea"


def test_long_lists_and_tables_come_in_pages(explore):
    page = explore(fpcore.from_lists([range(13)]).pairs(min_count=1))
    page.click("#more")
    assert len(partners(page)) == 12
    assert page.is_hidden("#more")
    page.click("[data-view=table]")
    page.click("#next")
    assert (page.text_content("#position"), len(table(page))) == ("51 to 78 of 78 rows", 28)
    assert len(download(page)) == 78


def test_a_choice_of_segment(explore):
    page = explore(lines(ROWS, "basket item name store", by="store", **ROLES).pairs(min_count=1))
    search(page, "tea")
    assert partners(page) == ["Milk", "Sugar"]
    page.select_option("#segment", label="south")
    assert partners(page) == ["Bread"]
    page.click("[data-view=table]")
    assert {row[0] for row in table(page)} == {"south"}
    page.check("#all-segments")
    assert {row["store"] for row in download(page)} == {"north", "south"}


def test_many_segments_can_be_searched(explore):
    rows = [(day, item, f"shop {day}", day % 2) for day in range(600) for item in ("a", f"b{day}")]
    page = explore(
        lines(rows, "basket item shop odd", basket="basket", item="item", by=["shop", "odd"]).pairs(min_count=1)
    )
    page.fill("#segment-filter", "shop 599")
    page.select_option("#segment", label="shop 599, 1")
    search(page, "a")
    assert partners(page) == ["b599"]


def test_rules_are_shown_in_both_directions(explore):
    page = explore(SHOP.rules(min_count=2, min_confidence=0.8))
    search(page, "tea")
    assert shown(page, ".names") == ["Milk m", "this item + Sugar s →\xa0Milk m"]
    search(page, "milk")
    page.select_option("#direction", "backward")
    assert shown(page, ".names")[0] == "Green tea t →\xa0this item"
    assert "86% of the baskets with what is before the arrow" in shown(page, ".sentence")[0]


def test_itemsets(explore):
    page = explore(SHOP.itemsets(min_count=2))
    search(page, "sugar")
    assert sorted(shown(page, ".names")) == ["Green tea t", "Milk m", "Milk m + Green tea t"]
    assert page.text_content("#item-facts").startswith("Found in 3 baskets.")


def test_what_was_read_and_what_the_measures_mean(explore):
    baskets = lines([*ROWS, ("x", "t", "Green tea", None)], "basket item name store", by="store", **ROLES)
    page = explore(baskets.pairs(min_count=2, measures=["jaccard"]))
    page.click("[data-view=about]")
    facts = dict(zip(shown(page, "#about dt"), shown(page, "#about dd"), strict=True))
    assert (facts["Rows read"], facts["Setting: min_count"]) == (str(len(ROWS) + 1), "2")
    assert facts["Rows dropped"].startswith("1 (")
    assert "either side" in facts["Jaccard"]


def test_hostile_names_stay_text(explore):
    page = explore(hostile.shop().pairs(min_count=1))
    page.click("#more")
    assert sorted([chosen(page), *partners(page)]) == sorted(hostile.NAMES)
    page.click("#search")
    assert sorted(shown(page, "#matches span > bdi")) == sorted(hostile.NAMES)
    page.click("[data-view=table]")
    assert page.locator("b, img, r").count() == 0
    cells = {row[side] for row in download(page) for side in ("left_label", "right_label")}
    assert cells == {"'" + name if name in ("=1+1", "@SUM(A1)") else name for name in hostile.NAMES}


def test_a_viewer_with_no_scripts_shows_the_best_rows(explore):
    page = explore(hostile.shop().pairs(min_count=1), java_script_enabled=False)
    assert hostile.NAMES[0] in shown(page, "#fallback td")
    assert page.locator("b, img, r").count() == 0


def test_on_a_phone_in_the_dark(explore):
    result = hostile.shop([f"A LONG NAME OF PRODUCT NUMBER {n}" for n in range(12)] + ["x" * 40_000]).pairs(min_count=1)
    page = explore(result, viewport={"width": 360, "height": 700}, color_scheme="dark", has_touch=True)
    boxes = [node.bounding_box() for node in page.locator(".node").all()]
    for one in boxes:
        assert sum(_overlap(one, other) for other in boxes) == 1
    search(page, "xxx")
    for view in ("table", "about", "items"):
        page.tap(f"[data-view={view}]")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 64


def _overlap(one, other):
    return all(
        one[start] < other[start] + other[size] and other[start] < one[start] + one[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


@pytest.mark.parametrize(
    "items",
    [
        [date(2026, 1, 2), date(2026, 1, 3)],
        [Decimal("1.10"), Decimal("2.50")],
        [UUID(int=1), UUID(int=2)],
        [2**62, 2**62 + 1],
    ],
)
def test_items_of_any_type_keep_their_values(explore, items):
    page = explore(fpcore.from_lists([items]).rules(min_count=1, min_confidence=0, measures=["conviction"]))
    assert sorted([chosen(page), *partners(page)]) == list(map(str, items))


def test_results_without_links_get_the_table_alone(explore):
    page = explore(SHOP.tree(min_count=1))
    assert page.is_hidden("[data-view=items]")
    assert len(table(page)) == len(SHOP.tree(min_count=1))
    assert explore(PAIRS.head(0)).text_content("#notice") == "No pairs pass the thresholds."


def test_past_the_limit_it_takes_the_best_rows_and_says_so(explore, monkeypatch):
    monkeypatch.setattr("fpcore.views.explorer.page.MOST_ROWS", 7)
    result = SHOP.itemsets(min_count=1)
    page = explore(result)
    assert page.text_content("#notice") == f"This page holds only the best 7 of the {len(result)} itemsets."
    page.click("[data-view=table]")
    assert [int(row["support_count"]) for row in download(page)] == [row.support_count for row in result.top(7)]
    page = explore(SHOP.pairs(min_count=1, per_item=3))
    page.click("[data-view=table]")
    assert sorted(row["left_item"] for row in download(page)) == sorted(NAMES)  # Every item keeps a list.
    assert "first 1 of each list" in page.text_content("#notice")


def test_200_000_pairs_are_searchable_in_under_10_megabytes(explore, tmp_path):
    rng = np.random.default_rng(0)
    items = (3000 * rng.random(120_000) ** 2).astype(int)
    orders = pa.table({"basket": np.arange(len(items)) // 8, "item": items})
    pairs = fpcore.from_frame(orders, basket="basket", item="item").pairs(min_count=1).top(200_000)
    page = explore(pairs)
    assert (len(pairs), page.is_hidden("#notice")) == (200_000, True)
    assert (tmp_path / "explorer0.html").stat().st_size < 10_000_000
    rows = pairs.to_arrow()
    last = rows["right_item"][-1].as_py()
    search(page, str(last))
    count = sum(np.count_nonzero(rows[side].to_numpy() == last) for side in ("left_item", "right_item"))
    assert f"It has {count:,} partner" in page.text_content("#item-facts")


def test_the_page_holds_no_url_sql_parameter_or_folder(lite, tmp_path):
    lite.load([["a", "b"]])
    query = text("SELECT basket, item FROM lines AS hush WHERE item <> :word")
    from_query = fpcore.read_sql(lite.url, query, params={"word": "hunter2"}, basket="basket", item="item")
    (tmp_path / "baskets.txt").write_text("a,b\n")
    for baskets in (from_query, fpcore.read_file(tmp_path / "baskets.txt")):
        baskets.pairs(min_count=1).to_file(tmp_path / "r.html")
        page = (tmp_path / "r.html").read_text("utf-8")
        description, *_ = re.findall(r'class="block">([^<]*)', page)
        page = re.sub(r'class="block">[^<]*', "", page) + zlib.decompress(base64.b64decode(description)).decode()
        assert "min_count" in page
        assert [secret for secret in ("://", "hush", "hunter2", tmp_path.name) if secret in page] == []


def test_partners_keep_their_order_and_mark_best_sellers(explore):
    result = SHOP.partners(3, rank_by="cosine")
    page = explore(result)
    search(page, "jam")
    assert partners(page) == [row.right_label for row in result if row.left_item == "j"]
    assert shown(page, ".sentence") == [
        "Bought together in 2 baskets.",
        *["A best seller that completes the list."] * 2,
    ]
    assert shown(page, "#nodes button") == ["Bread"]


def test_recommendations_and_evaluations_are_tables(explore):
    for result in (
        SHOP.partners(3).recommend(SHOP, n=1),
        SHOP.split(share=0.5)[0].partners(3).evaluate(SHOP.split(share=0.5)[1]),
    ):
        rows = download(explore(result))
        assert (len(rows), sorted(rows[0])) == (len(result), sorted(result.columns))


def sentences(page):
    return dict(zip(partners(page), shown(page, ".sentence"), strict=True))


def test_a_comparison_says_what_changed(explore):
    page = explore(AFTER.compare(BEFORE, min_count=5))
    search(page, "tea")
    assert re.fullmatch(r"Never bought together\. Before: 60 baskets, .* The link weakened\.", sentences(page)["milk"])
    assert sentences(page)["lemon"].endswith("Before: 0 baskets. The link grew.")
    assert page.text_content("#bar-legend").endswith("The mark shows adjusted lift before.")
    search(page, "jam")
    assert sentences(page)["bread"].endswith("Any change could be chance.")


def test_avoided_pairs_say_what_chance_would_give(explore):
    page = explore(BEFORE.avoided_pairs())
    search(page, "tea")
    assert sentences(page)["bread"].startswith("Never bought together, where chance would give ")


def test_a_category_is_not_the_item_of_the_same_name(explore):
    page = explore(BEFORE.with_categories(CATEGORIES).attach_rates(min_count=1))
    page.fill("#search", "tea")
    assert sorted(shown(page, "#matches li > span")) == ["tea", "tea category"]
    search(page, "milk")
    page.click("#nodes button:has-text('tea')")
    assert (page.input_value("#direction"), partners(page)) == ("backward", ["milk"])


def test_partners_can_be_ranked_by_a_decimal_value(explore):
    rows = [(1, "a", Decimal("1.25")), (1, "b", Decimal("2.50")), (1, "c", Decimal("1000.75"))]
    baskets = lines(rows, "basket item revenue", basket="basket", item="item", value="revenue")
    page = explore(baskets.pairs(min_count=1, directed=True, measures=["right_value"]))
    search(page, "a")
    page.select_option("#ranking", "right_value")
    assert (partners(page), shown(page, ".value")) == (["c", "b"], ["1,000.75", "2.50"])


def test_a_kind_that_counts_customers_says_so(explore):
    page = explore(made_up.FOLLOWERS)
    assert (chosen(page), partners(page)) == ("Tea", ["Jam", "Tea"])
    assert page.text_content("#item-facts").startswith("Bought by 4 customers.")
    assert shown(page, ".sentence")[0] == "Bought next by 3 customers. That is 75% of this item's customers."


def test_a_sequence_is_spelled_out_step_by_step(explore):
    assert shown(explore(made_up.JOURNEYS), "#partners .names") == ["Tea t + Jam j → Tea t", "Tea t → Tea t"]


def test_customers_lists_are_a_table(explore):
    assert shown(explore(made_up.OFFERS), "#rows tr:first-child td") == ["ann", "1", "Jam j", "50.0%", "Tea t"]


def test_a_customers_key_shows_their_list_alone(explore):
    rows = [(12, "2024-05-01", "pot"), (112, "2024-05-01", "tea"), (112, "2024-05-01", "mug 12")]
    shop = lines(rows, "who at sku", item="sku", customer="who", time="at")
    page = explore(shop.customer_offers(kind="again", rank_by="within_days=28,again.base=0"))
    page.fill("#filter", "12")
    assert shown(page, "#rows td") == ["12", "1", "pot", "50.0%", "1", "0.00", ""]


def test_an_item_shows_what_comes_after_it_and_before_it(explore):
    rows = [(who, "2024-05-01 08:00", "pot") for who in (1, 2, 3)]
    rows += [(1, "2024-05-20 08:00", "tea"), (2, "2024-05-20 08:00", "tea"), (2, "2024-05-20 09:30", "pot")]
    events = lines(rows, "who at sku", item="sku", customer="who", time="at")
    page = explore(events.followed_by(within=timedelta(days=30), min_customers=1))
    assert (chosen(page), partners(page)) == ("pot", ["tea", "pot"])
    after, again = shown(page, ".sentence")
    assert after.startswith("2 of its 3 buyers bought this within 30 days, typically after 19 days. That is ")
    assert after.endswith(" 1 bought them the other way round.")
    assert again.startswith("1 of its 3 buyers bought it again within 30 days")
    page.select_option("#direction", label="what comes before it")
    before = "1 of its 2 buyers bought the chosen item within 30 days, typically after 1.5 hours."
    assert any(sentence.startswith(before) for sentence in shown(page, ".sentence"))
    assert shown(explore(events.sequences(min_customers=2)), "#partners .names") == ["pot → tea"]


def test_a_title_stays_text(explore):
    title = "</title><script>alert(1)</script> & $rows"
    page = explore(PAIRS, title)
    assert (page.title(), page.text_content("h1")) == (title, title)


def test_sentences_give_the_takings_from_the_chosen_items_side(explore):
    rows = [(1, "tea", 1000.5), (1, "jam", 2.0), (2, "tea", 3.0)]
    shop = lines(rows, "basket item price", basket="basket", item="item", value="price")
    page = explore(shop.pairs(min_count=1, measures=["left_value", "right_value"]))
    assert sentences(page)["jam"].endswith("In the baskets with both, this item took 1,000.50 and the other took 2.00.")
    page = explore(shop.itemsets(min_count=1, measures=["value"]))
    assert sentences(page)["jam"].endswith("In the baskets with all of it, the set took 1,002.50.")


def test_a_comparison_on_support_says_what_rose_and_fell(explore):
    page = explore(AFTER.compare(BEFORE, on="support", min_count=5))
    assert page.text_content("#bar-legend") == "Bars show support. The mark shows support before."
    page.click("#partners .item:has-text('tea')")
    assert sentences(page)["lemon"] == "Bought together in 60 baskets, 36% of all. Before: 0 baskets. The share rose."
    assert sentences(page)["milk"] == "Never bought together. Before: 60 baskets, 38% of all. The share fell."


def test_pairs_that_passed_a_test_are_ranked_by_strength(explore):
    page = explore(AFTER.pairs(min_count=5, max_q=1, measures=["adjusted_lift"]))
    assert page.input_value("#ranking") == "adjusted_lift"
    assert partners(page)[0] == "bread"  # The page opens on jam, which has the strongest link.
    assert all("as often as chance" in sentence for sentence in sentences(page).values())
