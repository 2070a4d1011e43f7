import numpy as np
from numpy.typing import NDArray

def survey_quotes(block: bytearray, sep: int, null_values: bytes) -> tuple[bool, bool]: ...
def scan_flags(
    block: bytearray, sep: int, always_kept: NDArray[np.uint8], zero: bytes
) -> tuple[int, NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], NDArray[np.uint8]] | None: ...
def rows_with_edges(
    offsets: NDArray[np.int32], text: NDArray[np.uint8], first: NDArray[np.uint8], last: NDArray[np.uint8]
) -> tuple[NDArray[np.int32], bool]: ...
