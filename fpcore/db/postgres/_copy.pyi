from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class Field:
    def __new__(cls, offsets: NDArray[np.int64], data: NDArray[np.uint8], present: NDArray[np.uint8]) -> Self: ...
    def group_into_arrays(self, starts: NDArray[np.int64], present: NDArray[np.uint8], element_oid: int) -> None: ...

def copy_rows(fields: list[Field], n_rows: int) -> NDArray[np.uint8]: ...
