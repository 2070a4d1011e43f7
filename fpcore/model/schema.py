"""What a mined table's columns mean. Sinks and views go by this, and never by a column's or a kind's name."""

from dataclasses import dataclass
from enum import Enum

from fpcore.model.columns import SqlType


class Role(Enum):
    """What a column holds."""

    #: A value of one of the `by=` columns.
    SEGMENT = "segment"
    #: Part of a basket's key, as in the recommendations for many carts.
    BASKET = "basket"
    #: An item, or a list of items.
    ITEM = "item"
    #: The names of an item column's items.
    LABEL = "label"
    #: A number by which rows can be ranked.
    MEASURE = "measure"
    #: A category of items.
    CATEGORY = "category"
    #: Whether a row only fills up a list, and is no finding.
    FILLED = "filled"
    #: Anything else, such as a place in a list or a link between nodes.
    DETAIL = "detail"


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


class OfferForm(Enum):
    """How a kind's rows make offers."""

    PAIRS = "pairs"
    RULES = "rules"
    #: Each item's list of scored partners.
    LISTS = "lists"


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
    pictures: tuple[str, ...] = ()
    #: Whether its rows are the nodes of a tree, which are drawn and never sorted.
    is_tree: bool = False
    #: It is None unless each row says "who buys the left side buys the right too", so that it can recommend.
    offers: OfferForm | None = None
    #: The measures that its method's `measures=` can add.
    optional_measures: tuple[str, ...] = ()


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

    @property
    def by(self) -> tuple[str, ...]:
        """The segment columns, which come first."""
        return self.names(Role.SEGMENT)

    @property
    def filled_flag(self) -> str | None:
        """The column that marks the rows which only fill up a list, if there is one."""
        return next(iter(self.names(Role.FILLED)), None)
