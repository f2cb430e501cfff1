"""A NumPyro model as JAX functions of its unconstrained unknowns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import biject_to, constraints

from .._errors import InputError
from .numpyro_laws import parts_of, unwrap

Trace = dict[str, dict[str, Any]]


def _is_narrow(value: Any) -> bool:
    """JAX takes the logarithm of a 32-bit integer in single precision too."""
    is_array = isinstance(value, np.ndarray | np.generic | jax.Array)
    return is_array and value.dtype.kind in "fiu" and value.dtype.itemsize < 8


def _widen(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_widen, value))
    if type(value) is dict:
        return {key: _widen(own) for key, own in value.items()}
    if not _is_narrow(value):
        return value
    return value.astype(np.float64 if value.dtype.kind == "f" else np.int64)


def _in_double(law: Any) -> Any:
    # A user's own class may keep members that a copy would lose.
    copies_whole = all(type(own).__module__.startswith("numpyro.") for own in parts_of(law))
    if copies_whole and any(map(_is_narrow, jax.tree.leaves(law))):
        return jax.tree.map(_widen, law)
    return law


def transform_of(site: Mapping[str, Any]) -> Any:
    support = site["fn"].support
    try:
        return biject_to(support)
    except NotImplementedError:
        raise InputError(
            f"NumPyro has no transform onto the support of {site['name']!r}, {support}"
        ) from None


class Program:
    """Its methods are for JAX to trace, in double precision."""

    def __init__(
        self, function: Callable[..., object], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self._function = function
        self._args, self._kwargs = _widen(tuple(args)), _widen(dict(kwargs))
        self.unknowns: set[str] = set()

    def _run(self, choose: Callable[[dict[str, Any]], Any], seed: Any) -> Trace:
        def fill(site: dict[str, Any]) -> Any:
            if site["type"] != "sample" or site["value"] is not None:
                return None
            self.unknowns.add(site["name"])
            return choose(site)

        # This generator compiles in half the time of the usual one, and its draws are only starts.
        seeded = handlers.seed(self._function, jax.random.key(seed, impl="unsafe_rbg"))
        tracer = handlers.trace(handlers.substitute(seeded, substitute_fn=fill))
        trace: Trace = tracer.get_trace(*self._args, **self._kwargs)
        for site in trace.values():
            if site["type"] == "sample":
                site.update(fn=_in_double(site["fn"]), value=_widen(jnp.asarray(site["value"])))
        return trace

    def draw(self, seed: Any) -> Trace:
        """From the prior. A site that has no draws gets one from about zero, unconstrained."""

        def choose(site: dict[str, Any]) -> Any:
            law, key, count = site["fn"], site["kwargs"]["rng_key"], site["kwargs"]["sample_shape"]
            try:
                return law.sample(key, count)
            except NotImplementedError:
                if law.support.is_discrete:
                    return jnp.zeros(law.shape(count), int)
                onto = transform_of(site)
                shape = onto.inverse_shape(law.shape(count))
                return onto(jax.random.uniform(key, shape, minval=-2, maxval=2))

        return self._run(choose, seed)

    def at(self, free: Mapping[str, Any]) -> Trace:
        """At these unconstrained values."""

        def choose(site: dict[str, Any]) -> Any:
            step = site["infer"].get("_scan_current_index")
            own = free[site["name"]]
            return transform_of(site)(own if step is None else own[step])

        return self._run(choose, 0)


def log_jacobian(site: Mapping[str, Any], free: Any) -> Any:
    """For each of the site's independent draws."""
    law, _ = unwrap(site["fn"], site["value"].shape)
    return biject_to(law.support).log_abs_det_jacobian(free, site["value"])


def log_probability(site: Mapping[str, Any], is_unknown: bool) -> Any:
    law, value = site["fn"], site["value"]
    total = jnp.sum(law.log_prob(value) * (1 if site["scale"] is None else site["scale"]))
    base, counted = unwrap(law, value.shape)
    if is_unknown or constraints.is_dependent(base.support):
        return total
    # Without validation, NumPyro gives data a density even outside the support.
    return jnp.where(jnp.all(base.support(value) | ~counted), total, -jnp.inf)
