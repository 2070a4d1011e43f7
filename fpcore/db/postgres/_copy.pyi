from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class Field:
    def __new__(
        cls,
        offsets: NDArray[np.int64],
        data: NDArray[np.uint8],
        present: NDArray[np.uint8],
        lists: NDArray[np.int64] | None = None,
        element_oid: int = 0,
    ) -> Self: ...

def copy_rows(fields: list[Field], n_rows: int) -> NDArray[np.uint8]: ...
