"""`Baskets`: transactions, read once and mined as often as you like.

Each method only names its arguments and hands them on. The work is in `encoding/` and `mining/`. A method imports its
miner only when it is called, so that a short job does not spend its time loading all the others.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, Literal

from fpcore.columnar.printable import printable
from fpcore.encoding.categories import by_category, with_categories
from fpcore.encoding.subsets import filter_baskets, split_baskets
from fpcore.encoding.variants import roll_up
from fpcore.errors import ArgumentError
from fpcore.mining.job import Job
from fpcore.mining.options import (
    ItemsetKind,
    ItemsetOptions,
    MiningOptions,
    Orient,
    PairOptions,
    PartnerOptions,
    RuleOptions,
    TuneFor,
)
from fpcore.model.customers import by_customer
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.limits import DEFAULT_MAX_RESULTS
from fpcore.model.measures import ItemsetMeasureName, MeasureName, PairMeasureName, RuleMeasureName
from fpcore.model.offer_ranking import OfferRanking
from fpcore.model.pair_filter import CategoryRule
from fpcore.model.ranking import Ranking
from fpcore.result import BasketsBase, Result
from fpcore.runtime.progress import status

if TYPE_CHECKING:
    from fpcore.mining.summary import Summary

#: Some items: a list, a Series, an Arrow array or a frame of one column.
Items = Iterable[Any] | None


class Baskets(BasketsBase):
    """Made by `read_sql`, `read_file`, `from_frame` and `from_lists`. It never changes, so threads may share it.

    The mining methods share these arguments. Thresholds are inclusive.

    - `min_count` is the least number of baskets, and `min_support` the least share of them.
    - `min_customers` is the least number of customers, and adds that column. It needs `customer=` in the reader.
    - `threads` is how many to use. By default that is every CPU that the process may use.
    - `max_results` is the most rows. A larger result raises `TooManyResults`, and is never cut short.
    - `progress` shows a status line on a terminal.

    The examples mine these four baskets:

    >>> baskets = fpcore.from_lists([["tea", "jam", "bun"], ["tea", "jam"], ["tea", "bun"], ["jam", "oat"]])
    >>> baskets
    <Baskets: 4 baskets, 4 items, from lists>
    """

    def __len__(self) -> int:
        """The basket total, over all segments."""
        return len(self._encoded)

    def __repr__(self) -> str:
        catalog = self._encoded.catalog
        segments = f" in {len(self._encoded.ranked.totals):,} segments" if catalog.segments else ""
        dropped = "".join(f"; {rows:,} rows dropped ({reason})" for reason, rows in catalog.dropped.items())
        return (
            f"<Baskets: {len(self):,} baskets{segments}, {self._encoded.n_items:,} items, "
            f"from {printable(catalog.source)}{dropped}>"
        )

    def filter(
        self,
        *,
        exclude_items: Items = None,
        exclude_baskets: Items = None,
        max_basket_size: int | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
    ) -> "Baskets":
        """New baskets without some items, without some baskets (by key), or without those that are then too large.

        `since` and `until` keep the baskets with `since <= time < until`. Dropped baskets leave the total, and
        excluded items do not change it.

        >>> len(baskets.filter(exclude_items=["oat"], max_basket_size=2))
        3
        """
        kept = filter_baskets(self._encoded, exclude_items, exclude_baskets, max_basket_size, since=since, until=until)
        return Baskets(kept)

    def split(self, *, last: timedelta | None = None, share: float | None = None) -> tuple["Baskets", "Baskets"]:
        """The past baskets, and those that are held out for `Result.evaluate`.

        `last` holds out that much time before the latest basket. `share` holds out that share of the baskets, chosen
        by a hash of their keys, so that each run chooses the same ones. With `customer=`, it keeps each one whole.

        >>> past, held_out = baskets.split(share=0.5)
        >>> len(past) + len(held_out)
        4
        """
        past, held_out = split_baskets(self._encoded, last=last, share=share)
        return Baskets(past), Baskets(held_out)

    def with_categories(self, categories: Any) -> "Baskets":
        """New baskets whose items have categories, from a mapping or a frame of (item, category).

        Its items that were never sold become known: `partners` gives them lists, and never offers them.

        >>> aisles = {"tea": "drinks", "jam": "spreads", "bun": "bakery", "oat": "bakery"}
        >>> shelved = baskets.with_categories(aisles)
        >>> [row.right_item for row in shelved.partners(left_only=["bun"], category_rule="same")]
        ['oat']
        """
        return Baskets(with_categories(self._encoded, categories))

    def by_category(self) -> "Baskets":
        """New baskets whose items are the categories, with their values added up. The basket total stays.

        >>> aisles = {"tea": "drinks", "jam": "pantry", "bun": "bakery", "oat": "pantry"}
        >>> baskets.with_categories(aisles).by_category().count_itemsets(min_count=2)
        {1: 3, 2: 2}
        """
        return Baskets(by_category(self._encoded))

    def roll_up(self, parents: Any) -> "Baskets":
        """New baskets in which each variant is its parent, from a mapping or a frame of (item, parent[, label]).

        Other items stay, and values add up. A parent takes its variants' commonest category and, if it has none,
        label. Results remember the variants, so a cart may name them.

        >>> [row.support_count for row in baskets.roll_up({"jam": "pantry", "oat": "pantry"}).count([["pantry"]])]
        [3]
        """
        return Baskets(roll_up(self._encoded, parents))

    def by_customer(self) -> "Baskets":
        """New baskets with no times, one for each customer: "customers who bought this also bought".

        Each guest's basket stays a basket of its own.

        >>> import pyarrow as pa
        >>> lines = pa.table({"order": [1, 2, 3], "who": ["c1", "c1", None], "sku": ["tea", "jam", "tea"]})
        >>> len(fpcore.from_frame(lines, basket="order", item="sku", customer="who").by_customer())
        2
        """
        return Baskets(by_customer(self._encoded))

    def partners(
        self,
        n: int = 10,
        *,
        rank_by: Literal["auto"] | MeasureName | Ranking | str = "auto",
        tune_for: TuneFor | None = None,
        min_count: int = 1,
        left_only: Items = None,
        right_only: Items = None,
        category_rule: CategoryRule | None = None,
        pin: Any = None,
        block: Any = None,
        max_per_category: int | None = None,
        fill: bool = True,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The "also bought" table: each item's `n` best partners.

        By default the ranking is tuned on the latest baskets, for a product page or, with `tune_for="cart"`, for
        `Result.recommend`. To pin it, pass an earlier `result.run.ranking`, its text, or a measure as `rank_by`,
        and no `tune_for`.

        `left_only` is the items that get lists, and `right_only` those that may be in them. `category_rule` asks for
        partners in the same category or in a different one. `fill` completes a short list with best sellers.

        `pin` and `block` are pairs of (item, partner), as tuples or a frame of two columns. Pins lead their item's
        list, and blocked pairs are never listed. `max_per_category` caps a list's items of any one category.

        >>> [(row.right_item, row.filled) for row in baskets.partners(2, left_only=["oat"])]
        [('jam', False), ('tea', True)]
        """
        from fpcore.mining.partners.miner import mine_partners

        options = PartnerOptions.of(locals())
        with self._status(progress):
            return Result(mine_partners(Job(self._encoded, options), options))

    def customer_offers(
        self,
        n: int = 10,
        *,
        kind: Literal["again", "new", "any"] = "any",
        within: timedelta = timedelta(days=28),
        right_only: Items = None,
        for_customers: Iterable[Any] | None = None,
        rank_by: Literal["auto"] | OfferRanking | str = "auto",
        max_per_category: int | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The `n` items that each customer is most likely to buy in the time `within` after the latest basket.

        `kind="again"` offers only what they have bought, `"new"` only what they have not, and `"any"` both. The
        `probability` is that of buying the item if they order at all. It is fitted on the latest stretch of `within`.
        To pin it, pass an earlier `result.run.ranking`, or its text, as `rank_by`.

        `right_only` is the items that may be offered, and `for_customers` those who get lists. One of them who has no
        basket gets the recent best sellers, unless `kind="again"`. Guests are left out. `max_per_category` caps a
        list's items of any one category.

        >>> import pyarrow as pa
        >>> days = ["2026-01-05", "2026-02-02", "2026-02-02", "2026-02-03"]
        >>> lines = pa.table({"day": days, "who": [7, 7, 7, 8], "sku": ["tea", "tea", "jam", "tea"]})
        >>> shop = fpcore.from_frame(lines, basket=["who", "day"], item="sku", time="day", customer="who")
        >>> offers = shop.customer_offers(kind="again", rank_by="within_days=28,again.times=1")
        >>> [(row.customer, row.item, row.times_bought) for row in offers]
        [(7, 'tea', 2), (7, 'jam', 1), (8, 'tea', 1)]
        """
        from fpcore.mining.customer_offers.miner import CustomerOfferOptions, mine_customer_offers

        options = CustomerOfferOptions.of(locals())
        with self._status(progress):
            return Result(mine_customer_offers(self._encoded, options))

    def pairs(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        min_customers: int | None = None,
        min_confidence: float | None = None,
        min_lift: float | None = None,
        directed: bool = False,
        orient: Orient = "rarer",
        per_item: int | None = None,
        rank_by: PairMeasureName = "support_count",
        left_only: Items = None,
        right_only: Items = None,
        category_rule: CategoryRule | None = None,
        top: int | None = None,
        max_q: float | None = None,
        measures: Iterable[PairMeasureName] | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The pairs of items that occur together, commonest first.

        Each pair comes once, with the rarer item on the left, or the smaller one under `orient="value"`. Of two
        equally common items, the larger is on the left.

        `directed` gives both directions. So do `left_only` and `right_only`, which are the items allowed on each side,
        and `per_item`, which keeps each item's N best partners by `rank_by`. `top` keeps the K commonest pairs.
        `max_q` keeps those that meet more often than chance explains, by their `q_value`. That allows for repeat buyers
        if the baskets were read with `customer=`, and otherwise takes each basket for a different buyer.

        >>> [(row.left_item, row.right_item, row.support_count) for row in baskets.pairs(min_count=2)]
        [('tea', 'jam', 2), ('bun', 'tea', 2)]
        """
        from fpcore.mining.pairs.miner import mine_pairs

        options = PairOptions.of(locals())
        with self._status(progress):
            return Result(mine_pairs(Job(self._encoded, options), options))

    def attach_rates(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """How often each item's baskets hold each other category. The rate is the `confidence` column.

        >>> shelved = baskets.with_categories({"tea": "drinks", "jam": "pantry", "bun": "bakery", "oat": "pantry"})
        >>> [(row.category, row.confidence) for row in shelved.attach_rates(min_count=1) if row.item == "bun"]
        [('drinks', 1.0), ('pantry', 0.5)]
        """
        from fpcore.mining.attach import mine_attach_rates

        options = MiningOptions.of(locals())
        options.require_threshold("attach_rates")
        with self._status(progress):
            return Result(mine_attach_rates(Job(self._encoded, options)))

    def avoided_pairs(
        self,
        *,
        min_expected: float = 5,
        max_q: float | None = 0.05,
        category_rule: CategoryRule | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The pairs that meet less often than chance would have them, those that never meet included.

        Only the pairs that are expected `min_expected` times are tested. The smaller item is on the left, and the
        surest pairs come first. Within a category, these are likely substitutes.

        >>> shop = fpcore.from_lists([[drink, food] for drink in ("tea", "coffee") for food in ("bun", "pie")] * 50)
        >>> [(row.left_item, row.right_item, row.support_count) for row in shop.avoided_pairs()]
        [('bun', 'pie', 0), ('coffee', 'tea', 0)]
        """
        from fpcore.mining.avoided import AvoidedOptions, mine_avoided

        options = AvoidedOptions.of(locals())
        with self._status(progress):
            return Result(mine_avoided(Job(self._encoded, options), options))

    def compare(
        self,
        before: "Baskets",
        *,
        on: Literal["adjusted_lift", "support"] = "adjusted_lift",
        min_count: int | None = None,
        min_support: float | None = None,
        max_q: float | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """Each pair that is frequent here or in `before`, with exact figures for both, and the surest changes first.

        The `q_value` is for a change in the pair's `adjusted_lift`, so an item that merely sells more moves none of
        its pairs. With `on="support"` it is for a change in the pair's share of the baskets, which finds plain risers
        and fallers. Items and segments are matched by value. Read both sides with `customer=`, or neither.

        >>> earlier = fpcore.from_lists([["tea", "oat"], ["tea", "oat"], ["tea", "jam"]])
        >>> changes = baskets.compare(earlier, min_count=2)
        >>> [(row.left_item, row.support_count_before, row.support_count) for row in changes]
        [('bun', 0, 2), ('jam', 1, 2), ('oat', 2, 0)]
        """
        from fpcore.mining.compare import CompareOptions, compare

        if not isinstance(before, Baskets):
            raise ArgumentError(f"compare takes the earlier Baskets, not a {type(before).__name__}.")
        options = CompareOptions.of(locals())
        with self._status(progress):
            return Result(compare(self._encoded, before._encoded, options))

    def count(
        self,
        sets: Iterable[Iterable[Any]],
        *,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """How many baskets hold each of these sets of items, in the order given, zeros included.

        >>> [row.support_count for row in baskets.count([["tea", "jam"], ["tea", "oat"], ["jam"]])]
        [2, 0, 3]
        """
        from fpcore.mining.sets.miner import count_given

        with self._status(progress):
            return Result(count_given(self._encoded, sets, MiningOptions.of(locals())))

    def itemsets(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        min_customers: int | None = None,
        kind: ItemsetKind = "all",
        min_size: int = 1,
        max_size: int | None = None,
        top: int | None = None,
        containing: Items = None,
        measures: Iterable[ItemsetMeasureName] | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The frequent sets of items.

        A set is closed if no larger one is as common, and maximal if no larger one is frequent. The size limits and
        `containing`, which asks for all of its items, filter after that. `top` keeps the K commonest.
        The measure `value` is a set's takings in the baskets that hold all of it, and needs `value=` in the reader.

        >>> sorted(row.items for row in baskets.itemsets(min_count=2, kind="maximal"))
        [['bun', 'tea'], ['jam', 'tea']]
        """
        from fpcore.mining.itemsets.miner import mine_itemsets

        options = ItemsetOptions.of(locals())
        with self._status(progress):
            return Result(mine_itemsets(Job(self._encoded, options), options))

    def rules(
        self,
        *,
        min_confidence: float | None = None,
        min_count: int | None = None,
        min_support: float | None = None,
        min_customers: int | None = None,
        min_lift: float | None = None,
        max_size: int | None = None,
        max_right_size: int | None = 1,
        left_only: Items = None,
        right_only: Items = None,
        non_redundant: bool = False,
        top: int | None = None,
        rank_by: RuleMeasureName = "support_count",
        measures: Iterable[RuleMeasureName] | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """Rules of the form "baskets with the left items have the right ones too".

        `max_size` bounds both sides together. `left_only` and `right_only` are the items allowed on each side.
        `non_redundant` drops a rule if a part of its left side predicts its right side at least as well.
        `top` keeps each segment's K best rules by `rank_by`, and makes the thresholds and `min_confidence` optional.

        >>> [(row.left_items, row.right_items) for row in baskets.rules(min_count=2, min_confidence=0.9)]
        [(['bun'], ['tea'])]
        """
        from fpcore.mining.rules.miner import mine_rules

        options = RuleOptions.of(locals())
        with self._status(progress):
            return Result(mine_rules(Job(self._encoded, options), options))

    def followed_by(
        self,
        *,
        within: timedelta | None = None,
        min_customers: int | None = None,
        min_confidence: float | None = None,
        left_only: Items = None,
        right_only: Items = None,
        category_rule: CategoryRule | None = None,
        per_item: int | None = None,
        rank_by: Literal["customers", "confidence", "median_days", "adjusted_lift", "q_value"] = "customers",
        max_q: float | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """What each item's buyers buy afterwards, and how long after. It needs `customer=` and `time=`.

        The right item follows the left if it is bought later, by at most `within`. An item may follow itself.
        `per_item` keeps each left item's N best by `rank_by`, and makes `min_customers` optional. `max_q` keeps the
        pairs that are commoner than chance explains.

        >>> import pyarrow as pa
        >>> days = ["2024-05-01", "2024-05-03", "2024-05-02", "2024-05-06"]
        >>> log = pa.table({"who": [1, 1, 2, 2], "day": days, "sku": ["pot", "tea", "pot", "tea"]})
        >>> events = fpcore.from_frame(log, item="sku", customer="who", time="day")
        >>> [(row.left_item, row.right_item, row.median_days) for row in events.followed_by(min_customers=2)]
        [('pot', 'tea', 3.0)]
        """
        from fpcore.mining.sequences.followers import mine_followers
        from fpcore.mining.sequences.options import FollowerOptions

        options = FollowerOptions.of(locals())
        with self._status(progress):
            return Result(mine_followers(self._encoded, options))

    def sequences(
        self,
        *,
        min_customers: int | None = None,
        min_support: float | None = None,
        within: timedelta | None = None,
        min_size: int = 1,
        max_size: int | None = None,
        starts_with: Items = None,
        ends_with: Items = None,
        top: int | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The series of steps that many customers take, commonest first. It needs `customer=` and `time=`.

        A step is items bought at one time, and follows the one before by at most `within`. Sizes count items. The
        first step must hold one of `starts_with`, and the last one of `ends_with`. `top` keeps the K commonest.

        >>> import pyarrow as pa
        >>> days = ["2024-05-01", "2024-05-03", "2024-05-02", "2024-05-06"]
        >>> log = pa.table({"who": [1, 1, 2, 2], "day": days, "sku": ["pot", "tea", "pot", "tea"]})
        >>> events = fpcore.from_frame(log, item="sku", customer="who", time="day")
        >>> [row.steps for row in events.sequences(min_customers=2)]
        [[['pot']], [['pot'], ['tea']], [['tea']]]
        """
        from fpcore.mining.sequences.options import SequenceOptions
        from fpcore.mining.sequences.patterns import mine_sequences

        options = SequenceOptions.of(locals())
        with self._status(progress):
            return Result(mine_sequences(self._encoded, options))

    def count_itemsets(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        max_size: int | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> dict[int, int]:
        """How many frequent itemsets there are of each size, over all segments. It lists none of them.

        >>> baskets.count_itemsets(min_count=1)
        {1: 4, 2: 4, 3: 1}
        """
        from fpcore.mining.itemsets.counting import count_by_size

        options = ItemsetOptions.of(locals())
        with self._status(progress):
            return count_by_size(Job(self._encoded, options), options.max_size)

    def tree(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The FP-tree's nodes, depth first, with siblings in rank order. Node 0 is the root, and a link of 0 is none.

        >>> [(row.item, row.count, row.parent) for row in baskets.tree(min_count=3)]
        [(None, 0, 0), ('jam', 3, 0), ('tea', 2, 1), ('tea', 1, 0)]
        """
        from fpcore.mining.tree import outline_tree

        options = MiningOptions.of(locals())
        options.require_threshold("tree")
        with self._status(progress):
            return Result(outline_tree(Job(self._encoded, options)))

    def summary(self) -> "Summary":
        """What was read and dropped, the largest baskets, the commonest items, and what some thresholds would give.

        >>> baskets.summary().thresholds
        [{'min_count': 2, 'items': 3, 'pairs': 2}]
        """
        from fpcore.mining.summary import summarise

        return summarise(self._encoded)

    def _status(self, progress: bool) -> AbstractContextManager[None]:
        return status(f"Mining {len(self):,} baskets", progress)


def encoded_baskets(baskets: Baskets) -> EncodedBaskets:
    """The plain data inside some baskets, for the front ends."""
    return baskets._encoded
