"""Draws in ArviZ's form."""

import re
from typing import Any

import numpy as np

from ._arrays import Floats
from ._layout import Layout
from ._posterior import Draws

CHAINS = 4


def _gather(draws: Draws) -> tuple[dict[str, Floats], dict[str, list[str]]]:
    """Joins "x[a]" and "x[b]" as one vector. Also returns each vector's labels."""
    parts: dict[str, list[Floats]] = {}
    labels: dict[str, list[str]] = {}
    names = set(draws)
    for name, values in draws.items():
        element = re.fullmatch(r"([^\[]+)\[([^\]]+)\]", name)
        if element and element[1] not in names:
            name = element[1]
            labels.setdefault(name, []).append(element[2])
        parts.setdefault(name, []).append(values)
    return {
        name: np.stack(own, axis=1) if name in labels else own[0] for name, own in parts.items()
    }, labels


def _in_chains(values: Floats) -> Floats:
    return values.reshape(CHAINS, -1, *values.shape[1:])


def _from_dict(
    draws: Draws, groups: dict[str, Any], dims: dict[str, list[str]], coords: dict[str, Any]
) -> Any:
    import arviz

    if arviz.__version__.startswith("0."):
        data = arviz.from_dict(**groups, dims=dims, coords=coords)
    else:
        data = arviz.from_dict(groups, dims=dims, coords=coords)
    data.posterior.attrs.update(ess=draws.ess, reliable=int(draws.reliable))
    return data


def _in_layout(draws: Draws, layout: Layout) -> Any:
    posterior = {own.name: _in_chains(own.gather(draws, draws.rows)) for own in layout.reported}
    groups: dict[str, Any] = {"posterior": posterior}
    if layout.observed:
        groups["observed_data"] = {name: own.copy() for name, own in layout.observed.items()}
    return _from_dict(draws, groups, layout.dims, layout.coords)


def inference_data(
    draws: Draws, response: str, observed: Floats | None, log_likelihood: Floats | None
) -> Any:
    """`log_likelihood` has a row for each draw."""
    if draws._layout:
        return _in_layout(draws, draws._layout)
    posterior, labels = _gather(draws)
    groups = {"posterior": {name: _in_chains(values) for name, values in posterior.items()}}
    dims = {name: [f"{name}_index"] for name in labels}
    coords: dict[str, Any] = {
        f"{name}_index": [int(each) for each in own] if all(map(str.isdecimal, own)) else own
        for name, own in labels.items()
    }
    if observed is not None:
        response = f"{response}_observed" if response in posterior else response
        groups["observed_data"] = {response: observed}
        dims[response] = ["observation"]
        coords["observation"] = np.arange(1, len(observed) + 1)
    if log_likelihood is not None:
        groups["log_likelihood"] = {response: _in_chains(log_likelihood)}
    return _from_dict(draws, groups, dims, coords)
