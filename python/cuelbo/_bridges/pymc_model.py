"""From a PyMC model."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.transforms import CircularTransform
from pytensor.graph.traversal import ancestors

from .._arrays import Floats
from .._errors import InputError
from .._layout import Array, Layout
from . import normalisation, pymc_laws, pytensor_graphs
from .assembly import (
    Translation,
    blocks,
    prior_draw_count,
    refuse_discrete,
    require_finite,
    too_large,
)
from .pymc_draws import prior_draws


def _is_discrete(rv: Any) -> bool:
    return not np.issubdtype(rv.dtype, np.floating)


def _unknowns(model: Any) -> list[Any]:
    """A discrete variable on which nothing depends, such as a missing count, sums to 1."""
    needed = [*model.observed_RVs, *model.potentials]
    needed += [rv for rv in model.free_RVs if not _is_discrete(rv)]
    # The two parts of a partly observed vector come from one node, and share their density.
    nodes = {own.owner for own in ancestors(needed)}
    unknowns = [rv for rv in model.free_RVs if rv.owner in nodes]
    refuse_discrete(
        [rv.name for rv in unknowns if _is_discrete(rv)],
        "sum them out, as Mixture or pymc_extras.marginalize does",
    )
    return unknowns


class _Joint:
    """The model as graphs of one flat draw, `z`."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.unknowns = _unknowns(model)
        if not self.unknowns:
            raise InputError("the PyMC model has no continuous unknowns")
        self.free = {rv: model.rvs_to_values[rv] for rv in self.unknowns}
        self.point = {
            name: np.where(np.isfinite(own), own, 0)
            for name, own in model.initial_point(random_seed=0).items()
        }
        self.shapes = {rv: np.shape(self.point[own.name]) for rv, own in self.free.items()}
        self.blocks = blocks({rv.name: math.prod(own) for rv, own in self.shapes.items()})
        self.dim = self.blocks[self.unknowns[-1].name].stop
        self.z = pt.tensor("z", shape=(self.dim,), dtype="float64")

        self.sites = [*self.unknowns, *model.observed_RVs, *model.potentials]
        self.given_terms = dict(zip(self.sites, model.logp(self.sites, sum=False), strict=True))
        self.inputs = {}
        added = {rv: pymc_laws.missing_constant(rv) for rv in model.basic_RVs}
        for rv, free in self.free.items():
            own = self.z[self.blocks[rv.name]].reshape(self.shapes[rv])
            if self._is_circular(rv):
                added[rv] += np.log(2 * np.pi) - pt.softplus(own) - pt.softplus(-own)
                own = np.pi * pt.tanh(own / 2)
            self.inputs[free] = own
        terms = self.of_z(list(self.given_terms.values()))
        self.terms = {
            site: term + added.get(site, 0) for site, term in zip(self.sites, terms, strict=True)
        }
        self.totals = pt.stack([own.sum() for own in self.terms.values()])

    def _is_circular(self, rv: Any) -> bool:
        """PyMC repeats an angle's density along the whole line. One turn is kept."""
        return isinstance(self.model.rvs_to_transforms[rv], CircularTransform)

    def of_z(self, outputs: Sequence[Any]) -> list[Any]:
        return pytensor_graphs.rebuilt(outputs, self.inputs)

    def flatten(self, values: dict[Any, Floats]) -> Floats:
        """From batches of the value variables to a batch of z."""
        parts = []
        for rv, free in self.free.items():
            own = np.reshape(values[free], (len(values[free]), -1)).astype(float)
            if self._is_circular(rv):
                own = 2 * np.arctanh(np.clip(own / np.pi, -0.999, 0.999))
            parts.append(own)
        return np.hstack(parts)

    def reported(self) -> dict[str, Any]:
        """Without what depends on a variable that was summed out, or on further randomness."""
        named = [*self.unknowns, *self.model.deterministics]
        graphs = self.of_z(self.model.replace_rvs_by_values(named))
        summed_out = set(self.model.value_vars)
        return {
            own.name: graph
            for own, graph in zip(named, graphs, strict=True)
            if summed_out.isdisjoint(ancestors([graph])) and not pytensor_graphs.is_random(graph)
        }


def _doubts_of_prior(joint: _Joint, rv: Any, draws: Floats) -> list[str]:
    model, kind = joint.model, pymc_laws.kind_of(rv)
    is_default = pymc_laws.has_default_transform(rv, model)
    if is_default and pymc_laws.is_normalised(rv, model):
        return []
    if not is_default:
        kind += f" under the transform {getattr(model.rvs_to_transforms[rv], 'name', None)}"
    own = joint.blocks[rv.name]
    terms = pytensor_graphs.batched(joint.z, joint.terms[rv].ravel())
    if terms(draws[:1]).size != own.stop - own.start:
        return [normalisation.unverified(rv.name, kind)]
    return normalisation.by_quadrature(rv.name, kind, terms, own, draws)


def _unnormalised(joint: _Joint, draws: Floats) -> Iterator[str]:
    model = joint.model
    for rv in [*joint.unknowns, *model.observed_RVs]:
        kinds = set(map(pymc_laws.kind_of, [rv, *pymc_laws.components_of(rv, model)]))
        if flat := kinds & pymc_laws.FLAT:
            yield normalisation.improper(rv.name, min(flat))
        elif lacking := kinds & pymc_laws.INCOMPLETE:
            yield f"PyMC leaves a constant out of the {min(lacking)} density of {rv.name!r}."
        elif "MinibatchRandomVariable" in kinds:
            yield normalisation.scaled(rv.name)
        elif rv in joint.free:
            yield from _doubts_of_prior(joint, rv, draws)
        elif model.rvs_to_transforms[rv] is not None:
            yield f"The observations of {rv.name!r} have a transform, which changes their scale."
    for potential in model.potentials:
        yield normalisation.free_term(potential.name, "a Potential")
    invalid = joint.of_z([*map(pytensor_graphs.has_invalid_parameters, joint.given_terms.values())])
    yield from normalisation.cut_short(
        [own.name for own in joint.sites],
        pytensor_graphs.batched(joint.z, pt.stack(invalid))(draws),
    )


def _observed(joint: _Joint) -> dict[str, Floats]:
    found = {}
    for rv in joint.model.observed_RVs:
        [data] = joint.of_z([joint.model.rvs_to_values[rv]])
        found[rv.name] = np.array(data.eval(), float)
        require_finite(rv.name, found[rv.name], "give them as an array, for PyMC to impute")
    return found


def _shapes(joint: _Joint, graphs: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    shapes = [own.shape for own in graphs.values()]
    found = pytensor.function([joint.z], shapes, on_unused_input="ignore")(np.zeros(joint.dim))
    return {name: tuple(own.tolist()) for name, own in zip(graphs, found, strict=True)}


def _layout(joint: _Joint, reported: dict[str, tuple[int, ...]]) -> Layout:
    model, observed = joint.model, _observed(joint)
    coords = {name: list(own) for name, own in model.coords.items() if own is not None}
    dims = {
        name: [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(own)]
        for name, own in model.named_vars_to_dims.items()
        if name in reported or name in observed
    }
    arrays = [
        Array(name, shape, [coords.get(dim) for dim in dims.get(name, ())])
        for name, shape in reported.items()
    ]
    return Layout(arrays, observed, dims, coords)


def translate(model: Any) -> Translation:
    if not isinstance(model, pm.Model):
        raise InputError(f"a {type(model).__name__} is not a pymc.Model")
    for own in [*model.basic_RVs, *model.deterministics, *model.potentials]:
        if not isinstance(own.type, pt.TensorType):
            raise InputError(f"{own.name!r} is from pymc.dims; write it with pymc's usual classes")
    # What runs only once is not worth compiling to C.
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        joint = _Joint(model)
        for site, term in joint.terms.items():
            if pytensor_graphs.is_random(term):
                raise InputError(
                    f"the log density of {site.name!r} is random, as a Minibatch or a Simulator"
                    " makes it; give all the data, and a likelihood"
                )
        reported = joint.reported()
        shapes = _shapes(joint, reported)
        left_out = too_large(
            {name: math.prod(own) for name, own in shapes.items() if name not in joint.blocks}
        )
        layout = _layout(joint, {name: own for name, own in shapes.items() if name not in left_out})
        count = prior_draw_count(joint.dim)
        draws = joint.flatten(prior_draws(model, joint.unknowns, joint.point, count))
        unnormalised = list(_unnormalised(joint, draws))

    def terms(z: Floats) -> dict[str, float]:
        [values] = pytensor_graphs.batched(joint.z, joint.totals)(z[None])
        return {site.name: own for site, own in zip(joint.sites, values, strict=True)}

    unknowns = [Array(own.name, joint.shapes[rv]) for rv, own in joint.free.items()]
    values = pt.concatenate(
        [reported[own.name].ravel().astype("float64") for own in layout.reported]
    )
    [initial] = joint.flatten({own: joint.point[own.name][None] for own in joint.free.values()})
    listed = ", ".join(rv.name for rv in joint.unknowns)
    return Translation(
        name=model.name or f"pymc({textwrap.shorten(listed, 60, placeholder=' ...')})",
        unknowns=[name for own in unknowns for name in own.elements()],
        priors=[f"{rv.name} ~ {pymc_laws.kind_of(rv)}" for rv in joint.unknowns],
        density=pytensor_graphs.density_of(joint.z, joint.totals.sum()),
        terms=terms,
        report=pytensor_graphs.batched(joint.z, values),
        layout=layout,
        safe_ranges={rv.name: pymc_laws.safe_range(rv, model) for rv in joint.unknowns},
        observations=np.concatenate([[], *(own.ravel() for own in layout.observed.values())]),
        discrete=all(map(_is_discrete, model.observed_RVs)),
        initial=initial,
        prior_draws=draws,
        unnormalised=unnormalised,
        left_out=left_out,
    )
