"""A user's functions of a batch, in the form that the extension calls."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays import floats, gpu_of
from ._errors import InputError
from ._frameworks import Function


def evaluator(
    log_density: Function, value_and_gradient: Function | None, on_device: bool
) -> Callable[[Any, bool, int], list[Any]]:
    def export(values: Any, stream: int) -> Any:
        if not on_device:
            return floats(values, "a callback's results", 1, 2)
        if gpu_of(values) is None:
            raise InputError("a callback on device memory must return GPU arrays")
        return values.__dlpack__(stream=stream)

    def evaluate(arrays: Any, wants_gradient: bool, stream: int) -> list[Any]:
        if not (wants_gradient and value_and_gradient):
            return [export(log_density(*arrays), stream)]
        results = value_and_gradient(*arrays)
        if not isinstance(results, tuple | list) or len(results) != 2:
            raise InputError("value_and_gradient must return two arrays")
        return [export(values, stream) for values in results]

    return evaluate


def prepare(
    log_density: Function,
    names: int | Sequence[str],
    value_and_gradient: Function | None,
    given: dict[str, Any],
) -> tuple[Any, dict[str, Any]]:
    """The function and the options from which the extension makes a callback."""
    if isinstance(names, int | np.integer):
        if not 1 <= names <= 2**20:
            raise InputError(f"a callback has from 1 to {2**20} unknowns, not {names}")
        names = [f"z{i + 1}" for i in range(names)]
    on_device = str(given.get("memory")).lower() == "device"
    more = {"names": names, "has_gradient": value_and_gradient is not None}
    return evaluator(log_density, value_and_gradient, on_device), given | more
