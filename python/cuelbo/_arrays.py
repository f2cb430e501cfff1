"""Arrays from NumPy and, through DLPack, from other libraries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Floats: TypeAlias = NDArray[np.float64]

_CUDA, _CUDA_MANAGED = 2, 13


def gpu_of(values: Any) -> int | None:
    """The number of the GPU that holds an array, if one does."""
    if not hasattr(values, "__dlpack_device__"):
        return None
    kind, number = values.__dlpack_device__()
    return int(number) if kind in (_CUDA, _CUDA_MANAGED) else None


def on_host(values: Any) -> NDArray[Any]:
    """Copies only what is on a GPU. Masked values become NaN."""
    if np.ma.isMaskedArray(values):
        return np.asarray(np.ma.filled(values.astype(float), np.nan))
    if gpu_of(values) is not None:
        return np.from_dlpack(values, device="cpu")
    return np.asarray(values)


def floats(values: Any, what: str, *ranks: int) -> Floats:
    """A contiguous array on the host, with one of these numbers of dimensions."""
    try:
        array = on_host(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"they are {array.dtype}")
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be real numbers: {error}") from None
    if array.ndim not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise InputError(f"{what} must have {wanted} dimension(s), not the shape {array.shape}")
    return array


def points(values: Any, dim: int) -> Floats:
    """One draw of `dim` unknowns in each row."""
    array = np.atleast_2d(floats(values, "the draws", 1, 2))
    if array.shape[1] != dim:
        raise InputError(f"each draw must have {dim} values, not {array.shape[1]}")
    return array
