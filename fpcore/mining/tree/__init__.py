"""The FP-tree itself, laid out as a table of nodes."""

from fpcore.model.schema import Kind

TREE = Kind(
    name="tree",
    row_noun="nodes",
    main_measure="count",
    plain_form="{node}->{item}:{count}:{child}:{next}:{parent}",
    pictures=("tree",),
    is_tree=True,
)
