"""From a NumPyro model."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._arrays import Floats
from .._errors import InputError
from .._layout import Array, Layout
from . import jax_programs, normalisation, numpyro_laws
from .assembly import ANY, Translation, blocks, prior_draw_count, require_finite, too_large
from .numpyro_program import Program, Trace, log_jacobian, log_probability, transform_of
from .numpyro_sites import Role, Site, doubts, fills_gaps, survey


class _Joint:
    """The model as functions of one flat draw."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.sites = survey(program)
        self.unknowns = self.having(Role.unknown)
        self.sampled = self.having(Role.unknown, Role.observed, Role.factor)
        self.gaps = {own.name for own in self.unknowns if fills_gaps(own, self.sites)}
        self.kept = {
            own.name: np.flatnonzero(own.spread(own.free_shape) | (own.name not in self.gaps))
            for own in self.unknowns
        }
        self.blocks = blocks({name: len(own) for name, own in self.kept.items()})
        self.dim = sum(map(len, self.kept.values()))
        derived = self.having(Role.deterministic)
        self.left_out = too_large({own.name: math.prod(own.shape) for own in derived})
        self.reported = [
            own
            for own in self.having(Role.unknown, Role.deterministic)
            if own.name not in self.gaps and own.name not in self.left_out
        ]

    def having(self, *roles: Role) -> list[Site]:
        return [own for own in self.sites if own.role in roles]

    def _run(self, z: Any) -> tuple[dict[str, Any], Trace]:
        free = {}
        for site in self.unknowns:
            own = z[self.blocks[site.name]]
            if site.name in self.gaps:
                own = jnp.zeros(site.free_shape).ravel().at[self.kept[site.name]].set(own)
            free[site.name] = own.reshape(site.free_shape)
        return free, self.program.at(free)

    def terms(self, z: Any) -> Any:
        free, trace = self._run(z)
        terms = []
        for site in self.sampled:
            term = log_probability(trace[site.name], site.name in free)
            if site.name in free:
                jacobian = log_jacobian(trace[site.name], free[site.name])
                term += jnp.sum(jacobian * site.counted if site.name in self.gaps else jacobian)
            terms.append(term)
        return jnp.stack(terms)

    def elementwise(self, name: str, z: Any) -> Any:
        free, trace = self._run(z)
        site = trace[name]
        law, _ = numpyro_laws.unwrap(site["fn"], site["value"].shape)
        terms = law.log_prob(site["value"]) + log_jacobian(site, free[name])
        return terms.ravel()[self.kept[name]]

    def report(self, z: Any) -> Any:
        _, trace = self._run(z)
        return jnp.concatenate([jnp.ravel(trace[own.name]["value"]) for own in self.reported])

    def draw(self, seed: Any) -> tuple[Any, Any]:
        """Of the prior, with whether it makes each site's parameters invalid."""
        trace = self.program.draw(seed[0].astype(int))
        free = [
            transform_of(trace[name]).inv(trace[name]["value"]).ravel()[kept]
            for name, kept in self.kept.items()
        ]
        laws = [trace[own.name]["fn"] for own in self.sampled]
        return jnp.concatenate(free), jnp.stack([*map(numpyro_laws.has_invalid_parameters, laws)])


def _unknown_names(joint: _Joint, site: Site) -> list[str]:
    name = site.name if site.range == numpyro_laws.REAL else f"{site.name}_unconstrained"
    elements = Array(name, site.free_shape).elements()
    return [elements[i] for i in joint.kept[site.name]]


def _unnormalised(joint: _Joint, draws: Floats, invalid: Floats) -> list[str]:
    known = doubts(joint.sites)
    found = list(known.values())
    for site in joint.unknowns:
        has_own_prior = not site.is_flat and site.counted.any()
        if site.name in known or site.is_normalised or not has_own_prior:
            continue
        if not site.is_scalar:
            found.append(normalisation.unverified(site.name, site.kind))
            continue
        terms = jax_programs.batched(functools.partial(joint.elementwise, site.name), joint.dim)
        own = joint.blocks[site.name]
        found += normalisation.by_quadrature(site.name, site.kind, terms, own, draws)
    return found + normalisation.cut_short([own.name for own in joint.sampled], invalid)


def _observations(sites: list[Site], arguments: object) -> Floats:
    for site in sites:
        require_finite(site.name, site.values[0][site.counts(True)], "mask them, or give obs_mask")
    values = np.concatenate([[], *(own.values[0][own.counts(True)] for own in sites)])
    # By default JAX rounds data to single precision. Their shortest decimals are what a file held,
    # so `compare` can see that a formula's data are the same.
    is_rounded = any(
        isinstance(own, jax.Array) and own.dtype == np.float32 for own in jax.tree.leaves(arguments)
    )
    if is_rounded and np.array_equal(values.astype(np.float32), values):
        return values.astype(np.float32).astype(str).astype(float)
    return values


def translate(
    function: Callable[..., object], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Translation:
    if not callable(function):
        raise InputError(
            f"a {type(function).__name__} is not a NumPyro model; give the function, and then its"
            " arguments"
        )
    name = getattr(function, "__name__", "numpyro")
    with jax.enable_x64(True):
        joint = _Joint(Program(function, args, kwargs))
    if not joint.dim:
        raise InputError(f"{name} has no unknowns")
    observed = joint.having(Role.observed)
    observations = _observations(observed, (args, kwargs))
    seeds = np.arange(prior_draw_count(joint.dim), dtype=float)[:, None]
    draws, invalid = jax_programs.batched(joint.draw, 1)(seeds)
    draws = np.where(np.isfinite(draws), draws, 0)

    def terms(z: Floats) -> dict[str, float]:
        [values] = jax_programs.batched(joint.terms, joint.dim)(z[None])
        return {site.name: own for site, own in zip(joint.sampled, values, strict=True)}

    return Translation(
        name=name,
        unknowns=[each for site in joint.unknowns for each in _unknown_names(joint, site)],
        priors=[f"{site.name} ~ {site.kind}" for site in joint.unknowns],
        density=jax_programs.density_of(lambda z: joint.terms(z).sum(), joint.dim),
        terms=terms,
        report=jax_programs.batched(joint.report, joint.dim),
        layout=Layout(
            [Array(own.name, own.shape) for own in joint.reported],
            {own.name: np.where(own.counts(True), own.values[0], np.nan) for own in observed},
        ),
        safe_ranges={
            own.name: numpyro_laws.SAFE_RANGES.get(own.range, ANY) for own in joint.unknowns
        },
        observations=observations,
        discrete=all(own.is_discrete for own in observed),
        initial=np.zeros(joint.dim),
        prior_draws=draws,
        unnormalised=_unnormalised(joint, draws, invalid),
        left_out=joint.left_out,
    )
