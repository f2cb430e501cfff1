"""A user's functions of a batch, in the form that the extension calls."""

from collections.abc import Callable
from typing import Any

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

    def evaluate(z: Any, wants_gradient: bool, stream: int) -> list[Any]:
        if not (wants_gradient and value_and_gradient):
            return [export(log_density(z), stream)]
        results = value_and_gradient(z)
        if not isinstance(results, tuple | list) or len(results) != 2:
            raise InputError("value_and_gradient must return two arrays")
        return [export(values, stream) for values in results]

    return evaluate
