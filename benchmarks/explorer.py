"""The explorer in Chromium: the size of a page of 200,000 pairs, how long it takes to open, and to search."""

import sys
import tempfile
import time
from pathlib import Path

import pyarrow.compute as pc

import fpcore
from benchmarks import data
from benchmarks.timing import judge, row, table
from tests.support import browser

LINES, FEW_PAIRS, MANY_PAIRS = 1_500_000, 100, 200_000
MOST_MEGABYTES = 10
#: The large page may take this many times as long to open as the small one.
MOST_SLOWDOWN = 10
#: Opening it must take at least this many times as long as a search.
LEAST_SEARCHES_PER_OPENING = 10
ROUNDS = 7

#: This waits for the layout as well as the script, and answers in milliseconds since the page was asked for.
WHEN_OPEN = """() => new Promise(function check(resolve) {
    if (document.querySelector("#partners li")?.offsetHeight) resolve(performance.now());
    else setTimeout(check, 1, resolve);
})"""
#: This times a search, up to the list of matches, and then the choice of the first, up to its partners and graph.
SEARCH_AND_CHOOSE = """(words) => {
    const box = document.getElementById("search");
    box.value = words;
    return [new Event("input"), new KeyboardEvent("keydown", { key: "Enter" })].map((event) => {
        const started = performance.now();
        box.dispatchEvent(event);
        document.body.offsetHeight;
        return performance.now() - started;
    });
}"""


def run():
    lines = data.generate(LINES, text=True)
    lines = lines.append_column("name", pc.binary_join_element_wise("A product with the code", lines["sku"], " "))
    pairs = fpcore.from_frame(lines, basket="order_id", item="sku", label="name").pairs(top=MANY_PAIRS)
    assert len(pairs) == MANY_PAIRS
    table("The explorer (milliseconds)", "Pairs", "Megabytes", "Write", "Open", "Search", "Show an item")
    with browser.chromium() as chromium, tempfile.TemporaryDirectory() as folder:
        if chromium is None:
            sys.exit(f"This suite needs a browser: {browser.MISSING}.")
        _, small_opening, _ = _measure(chromium, pairs.top(FEW_PAIRS), Path(folder, "few.html"))
        megabytes, opening, search = _measure(chromium, pairs, Path(folder, "many.html"))
    room = judge("the room for the explorer's size", MOST_MEGABYTES / megabytes, at_least=1)
    slowdown = judge("opening a large explorer", opening / small_opening, at_most=MOST_SLOWDOWN)
    searches = judge("searching a large explorer", opening / search, at_least=LEAST_SEARCHES_PER_OPENING)
    print(
        f"\nThe large page fits {room} into {MOST_MEGABYTES} MB. It takes {slowdown} as long to open as the small one,"
    )
    print(f"and {searches} as long to open as to search.")


def _measure(chromium, pairs, path):
    """Print and return the page's size, and its best times to open and to search for the commonest pair's item."""
    started = time.perf_counter()
    pairs.to_file(path)
    writing = 1000 * (time.perf_counter() - started)
    (commonest,) = pairs.top(1)
    openings, searches, choices = [], [], []
    for _ in range(ROUNDS):
        with chromium.new_page() as page:
            page.goto(path.as_uri(), wait_until="commit")
            openings.append(page.evaluate(WHEN_OPEN))
            page.screenshot()  # This waits for the first paint, as a person would before typing.
            search, choice = page.evaluate(SEARCH_AND_CHOOSE, commonest.left_label)
            searches.append(search)
            choices.append(choice)
            assert commonest.left_label in page.text_content("#item-name")
    megabytes = path.stat().st_size / 1e6
    row(len(pairs), megabytes, writing, min(openings), min(searches), min(choices))
    return megabytes, min(openings), min(searches)
