"""Names the styles of picture, without importing Matplotlib. Each kind of result lists those that suit it."""

from typing import Literal, TypeAlias

PictureStyle: TypeAlias = Literal[
    "network", "heatmap", "bars", "scatter", "lists", "intervals", "changes", "gaps", "tree"
]
