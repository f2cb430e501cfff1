"""Arrays from NumPy and, through DLPack, from other libraries."""

from numbers import Real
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
    """Copies only what is on a GPU. Masked values become NaN, or None unless they are numbers."""
    if np.ma.isMaskedArray(values):
        if values.dtype.kind not in "biuf":
            return np.array(values.tolist(), dtype=object)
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


def whole(value: Any, what: str, bits: int = 31) -> int:
    """A count or a seed, which may be written as 1e6."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value < 2**bits and value == int(value)):
        raise InputError(f"{what}: {value!r} is not a whole number from 0 to {2**bits - 1}")
    return int(value)
