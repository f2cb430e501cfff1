"""Log densities of one draw, in JAX or PyTorch, as functions of a batch."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Function: TypeAlias = Callable[[Any], Any]


def batch_jax(log_density: Function, on_device: bool) -> tuple[Function, Function]:
    import jax
    import jax.numpy as jnp

    def batched(function: Function) -> Function:
        compiled = jax.jit(jax.vmap(function))

        def call(z: Any) -> Any:
            with jax.enable_x64(True):
                arrays: Any = jnp if on_device else np
                draws = jnp.from_dlpack(z) if on_device else z
                count = len(draws)
                # JAX compiles for each shape, so batches are padded to powers of two.
                spare = (1 << (count - 1).bit_length()) - count
                if spare:
                    draws = arrays.pad(draws, ((0, spare), (0, 0)), mode="edge")
                results = compiled(draws)
                return jax.tree.map(lambda x: arrays.asarray(x, np.float64)[:count], results)

        return call

    return batched(log_density), batched(jax.value_and_grad(log_density))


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
