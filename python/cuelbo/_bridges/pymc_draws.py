"""Draws of a PyMC model's prior, as the values that its log density takes."""

import contextlib
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pymc import pytensorf
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph.utils import MissingInputError

from .._arrays import Floats


def _sampler(model: Any, rv: Any, earlier: list[Any], seed: int) -> Any:
    """Of one variable, given the values of those before it."""
    transform = model.rvs_to_transforms[rv]
    [value] = replace_rvs_by_values(
        [rv if transform is None else transform.forward(rv, *rv.owner.inputs)],
        rvs_to_values={own: value for own, value in model.rvs_to_values.items() if own is not rv},
        rvs_to_transforms=model.rvs_to_transforms,
    )
    # Compiling to C would take far longer than these few draws do.
    function = pytensorf.compile(
        earlier, value, random_seed=seed, mode="FAST_COMPILE", on_unused_input="ignore"
    )
    function.trust_input = True
    return function


def prior_draws(
    model: Any, rvs: Sequence[Any], initial: Mapping[str, Any], count: int
) -> dict[Any, Floats]:
    """By value variable. Where PyMC cannot draw, they are spread about the initial point."""
    random = np.random.default_rng(0)
    draws: dict[Any, Floats] = {}
    for seed, rv in enumerate(rvs):
        free = model.rvs_to_values[rv]
        start = initial[free.name]
        spread = start + random.uniform(-2, 2, (count, *np.shape(start)))
        own = np.full_like(spread, np.nan)
        with contextlib.suppress(NotImplementedError, MissingInputError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sample = _sampler(model, rv, list(draws), seed)
            for i in range(count):
                # Invalid parameters are counted elsewhere.
                with contextlib.suppress(ValueError):
                    own[i] = sample(*(each[i, ...] for each in draws.values()))
        draws[free] = np.where(np.isfinite(own), own, spread).astype(free.dtype)
    return draws
