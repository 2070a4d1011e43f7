"""Measures how often a mined table predicts what was bought in baskets that it never saw."""

from fpcore.model.schema import Kind

EVALUATION = Kind(
    name="evaluation",
    row_noun="hit rates",
    main_measure="hit_rate",
    plain_form="{task}:{hit_rate}",
    pictures=("intervals",),
)
