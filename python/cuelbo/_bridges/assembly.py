"""What either bridge makes of its library's model, and the model that cuelbo makes of that."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._arrays import Floats
from .._callbacks import evaluator
from .._errors import InputError
from .._frameworks import Function
from .._layout import Layout

# Both libraries take a density at the constrained value, which rounds onto an end of its range.
# These stop a sixth short of that, on the log scale.
ANY = (-np.inf, np.inf)
POSITIVE = (1e-260, 1e260)
SHARE = (1e-260, 1 - 1e-13)

MOST_DERIVED = 2048


@dataclass(frozen=True)
class Density:
    """Functions of a batch, which has a draw of the unconstrained unknowns in each row."""

    value: Function
    value_and_gradient: Function | None
    on_device: bool = False


@dataclass(frozen=True)
class Translation:
    name: str
    unknowns: list[str]
    priors: list[str]
    density: Density
    terms: Callable[[Floats], dict[str, float]]  # Each site's log density at one draw.
    report: Function
    layout: Layout
    safe_ranges: dict[str, tuple[float, float]]
    observations: Floats
    discrete: bool
    initial: Floats
    prior_draws: Floats
    unnormalised: list[str]
    left_out: list[str]

    def notices(self) -> list[str]:
        return [
            f"{name!r} is left out of the results, which hold at most {MOST_DERIVED} deterministic"
            " values. Compute it from the draws."
            for name in self.left_out
        ]


def prior_draw_count(dim: int) -> int:
    return int(np.clip(2**21 // dim, 16, 1024))


def blocks(sizes: dict[str, int]) -> dict[str, slice]:
    """Where each site's unknowns are in a draw."""
    ends = np.cumsum(list(sizes.values()), dtype=int).tolist()
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def too_large(deterministic: dict[str, int]) -> list[str]:
    """The names to leave out, given their sizes. A fit keeps fewer draws the more it reports."""
    names = sorted(deterministic, key=deterministic.__getitem__)
    totals = np.cumsum([deterministic[name] for name in names])
    return [name for name, total in zip(names, totals, strict=True) if total > MOST_DERIVED]


def refuse_discrete(names: list[str], advice: str) -> None:
    if names:
        listed = ", ".join(map(repr, names))
        raise InputError(f"cannot integrate over the discrete unknowns {listed}; {advice}")


def require_finite(name: str, observed: Floats, advice: str) -> None:
    if bad := np.count_nonzero(~np.isfinite(observed)):
        raise InputError(f"{bad} of the observations of {name!r} are NaN or infinite; {advice}")


def _start(model: Translation) -> Floats:
    """The library's own or the prior's middle, or failing those the best of the prior's draws."""
    middle = np.median(model.prior_draws, axis=0)
    for candidates in (np.stack([model.initial, middle]), model.prior_draws):
        if model.density.value_and_gradient:
            values, slopes = model.density.value_and_gradient(candidates)
            usable = np.isfinite(values) & np.isfinite(slopes).all(axis=1)
        else:
            values = model.density.value(candidates)
            usable = np.isfinite(values)
        if usable.any():
            return np.array(candidates[np.where(usable, values, -np.inf).argmax()])
    terms = model.terms(middle)
    faults = [f"that of {name!r} is {own}" for name, own in terms.items() if not np.isfinite(own)]
    if faults:
        raise InputError(
            f"the log density of {model.name} is not finite at any of {len(values)} draws from its"
            f" prior: {', and '.join(faults)}. Look for missing values, and for data outside a"
            " distribution's support"
        )
    raise InputError(
        f"the gradient of {model.name} is not finite at any of {len(values)} draws from its prior."
        " Look for NaN in values that are masked, or in a branch that is not taken"
    )


def assemble(model: Translation) -> object:
    """The extension's handle."""
    density, report, dim = model.density, model.report, len(model.unknowns)
    given = {
        "name": model.name,
        "names": model.unknowns,
        "has_gradient": density.value_and_gradient is not None,
        "memory": "device" if density.on_device else "host",
        "start": _start(model),
    }
    if len(model.observations):
        response = ", ".join(model.layout.observed)
        given.update(observations=model.observations, response=response, discrete=model.discrete)
    reported = [(name, own.name) for own in model.layout.reported for name in own.elements()]
    more = {
        "report": lambda z: np.ascontiguousarray(report(z.reshape(-1, dim))),
        "reported": [name for name, _ in reported],
        "safe_ranges": [model.safe_ranges.get(array, ANY) for _, array in reported],
        "priors": model.priors,
        "prior_draws": np.ascontiguousarray(model.prior_draws),
        "unnormalised": model.unnormalised,
    }
    evaluate = evaluator(density.value, density.value_and_gradient, density.on_device)
    return _core.make_bridged_model(evaluate, given, more)
