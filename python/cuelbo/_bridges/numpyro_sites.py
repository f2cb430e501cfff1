"""What a NumPyro model's sites are, and why they may not add up to a normalised model."""

import enum
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from .._arrays import Floats
from . import normalisation, numpyro_laws
from .assembly import refuse_discrete
from .numpyro_program import Program, Trace, transform_of


class Role(enum.Enum):
    unknown = enum.auto()
    observed = enum.auto()
    factor = enum.auto()
    deterministic = enum.auto()
    parameter = enum.auto()


@dataclass
class Site:
    name: str
    role: Role
    shape: tuple[int, ...] = ()
    kind: str = ""
    free_shape: tuple[int, ...] = ()
    is_discrete: bool = False
    is_flat: bool = False
    is_normalised: bool = False
    is_scalar: bool = False
    is_repeated: bool = False  # Whether its distribution has more elements than its value.
    range: str | None = None
    # The rest come from running the model.
    counted: Any = None  # For each independent draw, whether it is not masked.
    values: list[Floats] = field(default_factory=list)  # In two runs.
    value_varies: bool = False
    mask_varies: bool = False
    is_scaled: bool = False

    def spread(self, shape: tuple[int, ...]) -> Any:
        """`counted` for each element of its value, or of its unconstrained value."""
        counted = self.counted.any() if self.is_repeated else self.counted
        return np.broadcast_to(
            np.expand_dims(counted, tuple(range(counted.ndim - len(shape), 0))), shape
        )

    def counts(self, are_constant: bool) -> Any:
        """Which elements are not masked, and are or are not the same in both runs."""
        first, second = self.values
        same = (first == second) | np.isnan(first)
        return self.spread(self.shape) & (same == are_constant)


def _describe(name: str, site: Mapping[str, Any], is_unknown: bool) -> Site:
    value = site["value"]
    law, _ = numpyro_laws.unwrap(site["fn"], value.shape)
    if isinstance(law, dist.Unit):
        return Site(name, Role.factor)
    own = Site(
        name,
        Role.unknown if is_unknown else Role.observed,
        value.shape,
        type(law).__name__,
        is_flat=any(isinstance(own, dist.ImproperUniform) for own in numpyro_laws.parts_of(law)),
        is_normalised=numpyro_laws.is_normalised(law),
        is_scalar=law.event_dim == 0,
        is_repeated=math.prod(np.broadcast_shapes(site["fn"].shape(), value.shape)) > value.size,
    )
    if isinstance(law, dist.Delta) and is_unknown:
        own.is_discrete = True
    elif not dist.constraints.is_dependent(law.support):
        own.is_discrete, own.range = law.support.is_discrete, numpyro_laws.range_of(law.support)
    if is_unknown and not own.is_discrete:
        own.free_shape = tuple(transform_of(site).inverse_shape(value.shape))
    return own


def _sites_in(trace: Trace, unknowns: set[str]) -> Iterator[Site]:
    for name, site in trace.items():
        if site["type"] == "sample":
            yield _describe(name, site, name in unknowns)
        elif site["type"] == "deterministic":
            if isinstance(site["value"], jax.Array | np.ndarray | np.number | int | float):
                yield Site(name, Role.deterministic, jnp.shape(site["value"]))
        # LocScaleReparam's parameter only chooses the coordinates.
        elif site["type"] in ("param", "mutable") and not (
            name.endswith("_centered") and name.removesuffix("centered") + "decentered" in trace
        ):
            yield Site(name, Role.parameter)


def _observe(program: Program, sites: list[Site]) -> None:
    """Runs the model in many places, to see which of its data, masks and scales are constant."""

    @jax.jit
    def facts(free: dict[str, Any]) -> list[tuple[Any, Any, Any]]:
        trace = program.at(free)
        found = []
        for own in (trace[site.name] for site in sites):
            _, counted = numpyro_laws.unwrap(own["fn"], own["value"].shape)
            is_scaled = own["scale"] is not None and jnp.any(own["scale"] != 1)
            found.append((own["value"], counted, is_scaled))
        return found

    random = np.random.default_rng(0)
    shapes = {site.name: site.free_shape for site in sites if site.role is Role.unknown}
    for run, spread in enumerate(np.geomspace(0.5, 100, 32)):
        free = {name: random.normal(0, spread, shape) for name, shape in shapes.items()}
        for site, (value, counted, is_scaled) in zip(sites, facts(free), strict=True):
            if run == 0:
                site.counted = np.array(counted)
            if run < 2:
                site.values.append(np.array(value, float))
            site.value_varies |= not np.array_equal(value, site.values[0], equal_nan=True)
            site.mask_varies |= not np.array_equal(counted, site.counted)
            site.is_scaled |= bool(is_scaled)


def survey(program: Program) -> list[Site]:
    sites: list[Site] = []
    jax.eval_shape(lambda: sites.extend(_sites_in(program.draw(0), program.unknowns)))
    refuse_discrete(
        [own.name for own in sites if own.role is Role.unknown and own.is_discrete],
        "give obs= if they are data, or sum them out, as MixtureSameFamily does",
    )
    _observe(program, [own for own in sites if own.role in (Role.unknown, Role.observed)])
    return sites


def fills_gaps(site: Site, sites: list[Site]) -> bool:
    """Whether `obs_mask` made it. Its masked elements then stand for nothing."""
    stem = site.name.removesuffix("_unobserved")
    roles = {own.name: own.role for own in sites}
    return (
        site.role is Role.unknown
        and roles.get(stem) is Role.deterministic
        and roles.get(f"{stem}_observed") is Role.observed
    )


def _imputations(sites: list[Site]) -> set[str]:
    """The sites that impute missing data, and those whose data they complete.

    An unknown with no prior of its own gets a whole one if each of its elements stands, once and
    unchanged, among a continuous site's observations.
    """

    def pairs(site: Site, chosen: Any) -> list[tuple[float, ...]]:
        return list(zip(*(own[chosen].tolist() for own in site.values), strict=True))

    bare = {
        site.name: site
        for site in sites
        if site.role is Role.unknown
        and site.free_shape == site.shape
        and (site.is_flat or not site.counted.any())
    }
    unused = {
        pair: site for site in bare.values() for pair in pairs(site, np.ones(site.shape, bool))
    }
    completed = set()
    for site in sites:
        if site.role is not Role.observed or site.is_discrete or site.is_repeated or site.is_flat:
            continue
        gaps = pairs(site, site.counts(are_constant=False))
        sources = [unused.get(pair) for pair in gaps]
        if len(set(gaps)) == len(gaps) > 0 and all(
            own and own.range is not None and own.range in (numpyro_laws.REAL, site.range)
            for own in sources
        ):
            completed.add(site.name)
            for pair in gaps:
                del unused[pair]
    return completed | (set(bare) - {site.name for site in unused.values()})


def doubts(sites: list[Site]) -> dict[str, str]:
    """By site. An unknown that is not here may still need its prior integrated."""
    found = {}
    imputing = _imputations(sites)
    for site in sites:
        name = site.name
        if site.role is Role.parameter:
            found[name] = f"{name!r} has no prior: it is a parameter, held at its initial value."
        elif site.role is Role.factor:
            found[name] = normalisation.free_term(name, "a factor")
        elif site.role is Role.deterministic:
            continue
        elif site.is_scaled:
            found[name] = normalisation.scaled(name)
        elif site.mask_varies:
            found[name] = f"The mask of {name!r} depends on the unknowns, so it is not normalised."
        elif name in imputing:
            continue
        elif site.is_flat:
            found[name] = normalisation.improper(name, "ImproperUniform")
        elif site.role is Role.unknown:
            if not (site.counted.all() or fills_gaps(site, sites)):
                found[name] = normalisation.improper(name, "masked")
        elif site.value_varies:
            found[name] = normalisation.not_data(name)
        elif site.is_repeated:
            found[name] = normalisation.repeated(name)
    return found
