"""What the user said about a table: its columns' roles, its layout, and which of its rows to keep."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fpcore.errors import ArgumentError
from fpcore.model.columns import Names, Roles

FrameLayout = Literal["one_hot", "attributes"]
FileLayout = Literal["baskets", FrameLayout]

#: The name of the item column in `Roles`, where no single column of the source holds the items.
ITEMS = "(items)"


def item_role(item: Names) -> tuple[str, tuple[str, ...]]:
    """Return the name that `Roles` gets for the argument `item=`, and the columns that the argument names."""
    names = () if item is None else tuple(item) if isinstance(item, list | tuple) else (item,)
    if not all(isinstance(name, str) for name in names) or (item is not None and not names):
        raise ArgumentError(f"item= must be a column name or a list of them, not {item!r}.")
    return names[0] if len(set(names)) == 1 else ITEMS, tuple(dict.fromkeys(names))


@dataclass(frozen=True)
class TableOptions:
    roles: Roles
    #: The columns that `item=` names. With none, the items are in every column that has no other role.
    item_columns: tuple[str, ...] = ()
    layout: FileLayout | None = None
    item_sep: str | None = None
    fill_down: bool = False
    where: str | None = None
    params: Mapping[str, Any] | None = None
    #: Whether to refuse a table that seems to be laid out otherwise than these options say.
    check_layout: bool = True

    def __post_init__(self) -> None:
        if self.item_sep is not None and not (isinstance(self.item_sep, str) and self.item_sep):
            raise ArgumentError(f"item_sep= must be the text between two items, such as '|', not {self.item_sep!r}.")
        if self.item_sep is not None and (self.layout or len(self.item_columns) != 1):
            raise ArgumentError("item_sep= splits the cells of one column. Name it with item=, and give no layout=.")
        if not isinstance(self.where, str | None):
            raise ArgumentError(f"where= must be SQL text, such as 'qty > 0', not a {type(self.where).__name__}.")
        if self.params is not None and not isinstance(self.params, Mapping):
            raise ArgumentError(f"params= must be a mapping from names to values, not a {type(self.params).__name__}.")
        if self.params and self.where is None:
            raise ArgumentError("params= gives values to where=, so where= is needed too.")
        if self.fill_down and not self.roles.per_basket:
            raise ArgumentError("fill_down= fills the columns of basket=, by=, time= and customer=, but none is named.")
        for name in set(self.item_columns) & set(self.roles.key):
            raise ArgumentError(f"{name!r} is an item column, so it cannot be in basket or by too.")
        if self.layout == "baskets" and self.named_columns:
            raise ArgumentError("layout='baskets' is for a file that has no columns, so none can be named.")
        if not self.has_one_item_column:
            for argument in self.roles.per_item:
                raise ArgumentError(
                    f"{argument}= needs one item a row, so item= must name one column, with no layout=."
                )

    @property
    def has_one_item_column(self) -> bool:
        return len(self.item_columns) == 1 and self.layout is None

    @property
    def needs_every_column(self) -> bool:
        """Whether the items are in all the columns that have no other role, so that none may be passed over."""
        return not self.item_columns

    @property
    def is_one_hot(self) -> bool:
        """Whether a table that is read with these options has a column for each item."""
        return self.layout == "one_hot" or (self.layout is None and not self.item_columns)

    @property
    def may_be_baskets(self) -> bool:
        """Whether nothing here rules out a file of one basket a line."""
        return self.layout == "baskets" or (self.layout is None and not self.named_columns)

    @property
    def named_columns(self) -> tuple[str, ...]:
        """Every column that an argument names, apart from those in `where`."""
        return tuple(dict.fromkeys(name for name in (*self.roles.names, *self.item_columns) if name != ITEMS))
