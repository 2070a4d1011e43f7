"""What a mined table's columns mean. Sinks and views go by this. The only names that they know are the measures'."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, StrEnum
from typing import Literal, NamedTuple, TypeAlias

from fpcore.errors import ArgumentError
from fpcore.model.columns import SqlType
from fpcore.model.measures import LOWEST_FIRST

PictureStyle: TypeAlias = Literal[
    "network", "heatmap", "bars", "scatter", "lists", "intervals", "changes", "gaps", "tree"
]


class Role(Enum):
    """What a column holds."""

    #: A value of one of the `by=` columns.
    SEGMENT = "segment"
    #: Part of a basket's key, as in the recommendations for many carts.
    BASKET = "basket"
    #: The customer whose list the row is in.
    CUSTOMER = "customer"
    #: A row's place in its list, from 1.
    RANK = "rank"
    #: What the row is about: an item, a list of items, or a sequence's steps, which are a list of such lists.
    ITEM = "item"
    #: An item that only explains the row, such as the purchase that led to an offer.
    REASON = "reason"
    #: The names of an item column's items.
    LABEL = "label"
    #: A number by which rows can be ranked.
    MEASURE = "measure"
    #: The scores of a whole list's items, in a table that has one row for each list.
    SCORES = "scores"
    #: A category of items.
    CATEGORY = "category"
    #: Whether a row only fills up a list, and is no finding.
    FILLED = "filled"
    #: Anything else, such as a link between nodes.
    DETAIL = "detail"


#: The columns that hold items, and so may have labels.
ITEM_ROLES = (Role.ITEM, Role.REASON)


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    #: The source database's type for the values, so that a result table can have it too. For lists, an element's.
    sql_type: SqlType | None = None
    #: For an item column, the name of the column that holds its labels, if there is one.
    label: str | None = None
    nullable: bool = False
    #: The measure that the column holds, if that is not its own name.
    measure: str | None = None

    @property
    def measure_name(self) -> str:
        return self.measure or self.name


def check_names(source_columns: Sequence[Column], own: Sequence[Column] = (), reserved: Sequence[str] = ()) -> None:
    """Refuse a segment or key column that is named like one of a result's own. Databases ignore letter case."""
    taken = {*(column.name for column in own), *reserved}
    for column in source_columns:
        if column.name.casefold() in taken:
            noun = "by= column" if column.role is Role.SEGMENT else "The column"
            raise ArgumentError(f"{noun} {column.name!r} has the name of a result column. Rename it in the source.")


class OfferForm(Enum):
    """How a kind's rows make offers."""

    PAIRS = "pairs"
    RULES = "rules"
    #: Each item's list of scored partners.
    LISTS = "lists"


class Unit(StrEnum):
    """What sort of number a measure is, which decides how it is written."""

    COUNT = "count"
    #: A part of a whole, which reads best as a percentage.
    SHARE = "share"
    #: How many times as often as was expected, so that 1 means no link.
    RATIO = "ratio"
    #: The outcome of a statistical test, which can be tiny.
    PROBABILITY = "probability"
    AMOUNT = "amount"
    SCORE = "score"


@dataclass(frozen=True)
class Term:
    heading: str
    meaning: str
    unit: Unit = Unit.SCORE
    _: KW_ONLY
    #: Whether the value would differ if the two sides changed places.
    is_directional: bool = False
    #: Whether lower is better. The tests' outcomes in `LOWEST_FIRST` need not say so.
    is_lowest_first: bool = False


@dataclass(frozen=True)
class Counting:
    """What a kind's rows count, which measures hold the counts, and how a sentence gives them."""

    noun: str = "basket"
    #: The measures that count the whole row, its left side and its right side.
    whole: str = "support_count"
    left: str = "left_count"
    right: str = "right_count"
    #: These come before the count of a row and of one item, as in "Bought together in 7 baskets".
    row_phrase: str = "Bought together in"
    item_phrase: str = "Found in"
    #: This follows "how many baskets", for a pair.
    pair_phrase: str = "hold both items"


class TreeLinks(NamedTuple):
    """The columns that hold a node's number, its parent's and its next sibling's."""

    node: str
    parent: str
    sibling: str


@dataclass(frozen=True)
class Kind:
    """One kind of result. They are all in `mining/kinds.py`."""

    #: As the run log and `Result.kind` give it.
    name: str
    #: What its rows are called in a sentence.
    row_noun: str
    #: The measure by which rows are best, unless the user names another.
    main_measure: str
    #: A line of `--format plain`, with column names in braces.
    plain_form: str
    #: The styles of picture that suit it. The first is the default.
    pictures: tuple[PictureStyle, ...] = ()
    #: It is None unless the rows are the nodes of a tree, which are drawn and never sorted.
    links: TreeLinks | None = None
    #: It is None unless each row says "who buys the left side buys the right too", so that it can recommend.
    offers: OfferForm | None = None
    #: The measures that its method's `measures=` can add.
    optional_measures: tuple[str, ...] = ()
    #: What to try if it has no rows.
    advice_if_empty: str = "Lower the threshold, or loosen the other options."
    #: If it is empty unless some set of this many items is frequent, the commonest such set gives a threshold to try.
    smallest_set: int | None = None
    #: Whether one run's result should be like the last one's, so that a write has checks by default.
    is_steady: bool = True
    counting: Counting = Counting()
    #: What its columns mean, where `views/glossary.py` does not know them or gives them another sense.
    terms: Mapping[str, Term] = field(default_factory=dict, hash=False)

    @property
    def is_tree(self) -> bool:
        return self.links is not None


@dataclass(frozen=True)
class Schema:
    kind: Kind
    columns: tuple[Column, ...]
    #: The columns that tell one segment's rows apart. If there are none, a database table gets a row number.
    key: tuple[str, ...] = ()
    #: Whether the rows' order is itself what to show. If not, displays put the best rows first.
    is_ranked: bool = False
    #: Whether each row speaks only from left to right. If not, a pair stands for both of its directions.
    is_directed: bool = True
    #: The measure by which the rows were sorted after they were mined, if they were.
    ranked_by: str | None = None
    is_worst_first: bool = False

    def __getitem__(self, name: str) -> Column:
        return {column.name: column for column in self.columns}[name]

    def names(self, *roles: Role) -> tuple[str, ...]:
        """The names of the columns that have one of these roles, in the table's order."""
        return tuple(column.name for column in self.columns if column.role in roles)

    def first_measure(self, *names: str) -> str | None:
        """The first of these measures that the table has."""
        return next((name for name in names if name in self.names(Role.MEASURE)), None)

    def is_lowest_first(self, name: str) -> bool:
        """Whether a column's lowest values are its best."""
        column, term = self[name], self.kind.terms.get(name)
        return column.role is Role.RANK or column.measure_name in LOWEST_FIRST or bool(term and term.is_lowest_first)

    @property
    def sides(self) -> tuple[str, ...]:
        """The columns that say what a row is about: two for pairs and rules, left first, and one for itemsets."""
        return self.names(Role.ITEM, Role.CATEGORY)

    @property
    def rank_column(self) -> str | None:
        """The column that gives each row's place in its list, if the rows make lists."""
        return next(iter(self.names(Role.RANK)), None)

    @property
    def by(self) -> tuple[str, ...]:
        """The segment columns, which come first."""
        return self.names(Role.SEGMENT)

    @property
    def filled_flag(self) -> str | None:
        """The column that marks the rows which only fill up a list, if there is one."""
        return next(iter(self.names(Role.FILLED)), None)

    @property
    def telling_columns(self) -> tuple[str, ...]:
        """The columns by which a row is the same in two runs."""
        names = dict.fromkeys((*self.by, *self.key, *self.names(Role.ITEM)))
        return tuple(name for name in names if name != self.rank_column)

    @property
    def holds_lists(self) -> bool:
        """Whether each row is a whole list, whose items are in the last item column."""
        return bool(self.names(Role.SCORES))
