"""The "also bought" table: each item's best partners by a tuned ranking, with short lists filled by best sellers."""

from fpcore.model.schema import Kind

PARTNERS = Kind(
    name="partners",
    row_noun="partners",
    main_measure="score",
    plain_form="{left_item}->{right_item}:{support_count}",
    pictures=("lists", "network"),
    makes_offers=True,
)
