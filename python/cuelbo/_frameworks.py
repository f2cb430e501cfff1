"""Log densities of one draw, in JAX or PyTorch, as functions of a batch."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Function: TypeAlias = Callable[..., Any]


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def jax_batches(function: Function, size_for: Callable[[int], int] = _power_of_two) -> Function:
    """Maps a function over rows, in float64. Rows that come by DLPack stay on their device.

    JAX compiles for each shape, so the rows go in batches of the size that `size_for` their count.
    """
    import jax
    import jax.numpy as jnp

    compiled = jax.jit(jax.vmap(function))

    def call(z: Any) -> Any:
        with jax.enable_x64(True):
            arrays: Any = np if isinstance(z, np.ndarray) else jnp
            draws = z if arrays is np else jnp.from_dlpack(z)
            count, parts = len(draws), []
            while len(draws):
                size = size_for(len(draws))
                batch, draws = draws[:size], draws[size:]
                if spare := size - len(batch):
                    batch = arrays.pad(batch, ((0, spare), (0, 0)), mode="edge")
                parts.append(compiled(batch))
            return jax.tree.map(lambda *x: arrays.concatenate(x, dtype=np.float64)[:count], *parts)

    return call


def batch_jax(log_density: Function) -> tuple[Function, Function]:
    import jax

    return jax_batches(log_density), jax_batches(jax.value_and_grad(log_density))


def batch_torch(log_density: Function) -> tuple[Function, Function]:
    import torch

    def plain(values: Any) -> Any:
        return values.detach().double().contiguous()

    def value(z: Any) -> Any:
        with torch.no_grad():
            return plain(torch.vmap(log_density)(torch.from_dlpack(z)))

    def value_and_gradient(z: Any) -> Any:
        both = torch.vmap(torch.func.grad_and_value(log_density))
        gradient, density = both(torch.from_dlpack(z))
        return plain(density), plain(gradient)

    return value, value_and_gradient
