"""JAX functions of one draw, traced once and then run in batches."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.extend
import numpy as np

from .._context import devices
from .._frameworks import Function, jax_batches
from .assembly import Density


def _on_gpu() -> bool:
    """Whether JAX puts new arrays on a GPU that cuelbo can use too."""
    [place] = jax.numpy.zeros(()).devices()
    return place.platform == "gpu" and any(own.usable and own.gpu is not None for own in devices())


def _array_sizes(jaxpr: Any, varying: set[Any]) -> Iterator[int]:
    """Of the values that differ from draw to draw."""
    for step in jaxpr.eqns:
        if any(isinstance(own, jax.extend.core.Var) and own in varying for own in step.invars):
            varying.update(step.outvars)
            yield from (math.prod(getattr(own.aval, "shape", ())) for own in step.outvars)


def _traced(function: Function, dim: int) -> tuple[Function, Callable[[int], int]]:
    """The function with a copy of its data, and the size of batch that suits a count of draws."""
    with jax.enable_x64(True):
        closed, result = jax.make_jaxpr(function, return_shape=True)(np.zeros(dim))
        data = [
            own if isinstance(own, jax.Array) else jax.numpy.array(own) for own in closed.consts
        ]
    tree = jax.tree.structure(result)

    def copy(z: Any) -> Any:
        return jax.tree.unflatten(tree, jax.core.eval_jaxpr(closed.jaxpr, data, z))

    # Each size costs a compilation, so there are two. The larger bounds the memory.
    widest = max(dim, *_array_sizes(closed.jaxpr, set(closed.jaxpr.invars)), 1)
    numbers, most = (2**24, 2**14) if _on_gpu() else (2**18, 2**10)
    large = min(1 << max(numbers // widest, 8).bit_length() - 1, most)
    small = max(large // 16, 8)
    return copy, lambda count: small if count <= large // 4 else large


def batched(function: Function, dim: int) -> Function:
    """For work outside a fit's loops, where compiling takes longer than running."""
    copy, size_for = _traced(function, dim)
    size = size_for(2**30)
    return jax_batches(copy, lambda _: size)


def density_of(log_density: Function, dim: int) -> Density:
    copy, size_for = _traced(log_density, dim)
    both, _ = _traced(jax.value_and_grad(copy), dim)
    return Density(jax_batches(copy, size_for), jax_batches(both, size_for), _on_gpu())
