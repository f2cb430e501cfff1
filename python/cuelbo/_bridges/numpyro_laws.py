"""What the form of a NumPyro distribution says of its normalisation."""

import math
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.distributions import constraints, transforms

from .assembly import POSITIVE, SHARE
from .normalisation import MOST_CHECKED_ROWS, SLACK, words

# Each integrates to 1 under NumPyro's own transform of its support.
NORMALISED = words("""
    Beta BetaProportion Cauchy Chi2 Exponential Gamma Gumbel HalfCauchy HalfNormal InverseGamma
    Laplace LogNormal LogUniform Logistic Normal Pareto StudentT Uniform VonMises Weibull
    LeftTruncatedDistribution RightTruncatedDistribution TwoSidedTruncatedDistribution CAR
    CirculantNormal Dirichlet GaussianRandomWalk GaussianStateSpace InverseWishart
    InverseWishartCholesky LKJ LKJCholesky LowRankMultivariateNormal MatrixNormal
    MultivariateNormal MultivariateStudentT Wishart WishartCholesky ZeroSumNormal
""")
# Each maps its whole domain onto its whole codomain, one to one.
_BIJECTIONS = words("""
    AffineTransform CorrCholeskyTransform ExpTransform IdentityTransform LowerCholeskyAffine
    OrderedTransform PermuteTransform RecursiveLinearTransform SigmoidTransform
    SimplexToOrderedTransform SoftplusTransform StickBreakingTransform
""")
_WRAPPERS = (dist.ExpandedDistribution, dist.Independent, dist.MaskedDistribution)


def _is_one_of(thing: object, names: frozenset[str]) -> bool:
    """A user's subclass may have another density, so it does not count."""
    return type(thing).__name__ in names and type(thing).__module__.startswith("numpyro.")


def unwrap(law: Any, value_shape: tuple[int, ...]) -> tuple[Any, Any]:
    """The distribution within its wrappers, and which of its draws no mask leaves out."""
    masks = []
    while type(law) in _WRAPPERS:
        if isinstance(law, dist.MaskedDistribution):
            masks.append((jnp.asarray(law._mask), law.event_dim))
        law = law.base_dist
    counted = jnp.ones(value_shape[: len(value_shape) - law.event_dim], bool)
    for mask, event_dim in masks:
        counted = counted & mask.reshape(mask.shape + (1,) * (event_dim - law.event_dim))
    return law, counted


def _plain(constraint: Any) -> Any:
    while isinstance(constraint, constraints.independent):
        constraint = constraint.base_constraint
    return constraint


def range_of(constraint: Any) -> str | None:
    """A name for a constraint, unless its bounds are arrays that may vary."""
    plain = _plain(constraint)
    bounds = [getattr(plain, name, None) for name in ("lower_bound", "upper_bound")]
    return repr(plain) if all(isinstance(own, int | float | None) for own in bounds) else None


REAL = range_of(constraints.real)
SAFE_RANGES = {
    range_of(constraints.positive): POSITIVE,
    range_of(constraints.nonnegative): POSITIVE,
    range_of(constraints.unit_interval): SHARE,
    # Each element is a share of what the earlier ones leave of 1.
    range_of(constraints.simplex): (1 - SHARE[1], math.inf),
}


def parts_of(law: Any) -> Iterator[Any]:
    """The distribution, and all those that it is made of."""
    yield law
    for member in vars(law).values():
        for own in member if isinstance(member, list | tuple) else [member]:
            if isinstance(own, dist.Distribution):
                yield from parts_of(own)


def _steps(chain: list[Any]) -> Iterator[Any]:
    for step in chain:
        yield from _steps(step.parts) if type(step) is transforms.ComposeTransform else [step]


def is_normalised(law: Any) -> bool:
    """False only means that the form does not show it."""
    if type(law) in (dist.ExpandedDistribution, dist.Independent):
        return is_normalised(law.base_dist)
    if type(law) is dist.MixtureSameFamily:
        return is_normalised(law.component_distribution)
    if type(law) is dist.EulerMaruyama:
        return is_normalised(law.init_dist) and range_of(law.init_dist.support) == REAL
    if type(law) is dist.MixtureGeneral:
        parts = law.component_distributions
        return all(is_normalised(own) and range_of(own.support) == REAL for own in parts) and (
            range_of(law.support) == REAL
        )
    if type(law) is dist.TransformedDistribution:
        reached = range_of(law.base_dist.support)
        for step in _steps(law.transforms):
            if not _is_one_of(step, _BIJECTIONS) or reached is None:
                return False
            if reached != range_of(step.domain):
                return False
            reached = range_of(step.codomain)
        return is_normalised(law.base_dist)
    return _is_one_of(law, NORMALISED)


def _breaches(value: Any, constraint: Any) -> Iterator[Any]:
    if hasattr(constraint, "lower_bound"):
        yield value < constraint.lower_bound - SLACK
    if hasattr(constraint, "upper_bound"):
        yield value > constraint.upper_bound + SLACK
    if constraint is constraints.simplex:
        yield (value.min(axis=-1) < -SLACK) | (abs(value.sum(axis=-1) - 1) > 10 * SLACK)
    if constraint is constraints.ordered_vector:
        yield jnp.diff(value) < -SLACK
    if constraint is constraints.positive_definite:
        spectrum = jnp.linalg.eigvalsh(value[..., :MOST_CHECKED_ROWS, :MOST_CHECKED_ROWS])
        yield spectrum[..., 0] < -SLACK * spectrum[..., -1]


def has_invalid_parameters(law: Any) -> Any:
    breaches = [False]
    for part in parts_of(law):
        if isinstance(part, dist.Uniform):
            breaches.append(part.low > part.high)
        for name, constraint in part.arg_constraints.items():
            if isinstance(value := vars(part).get(name), jax.Array):
                breaches += _breaches(value, _plain(constraint))
    return jnp.stack([*map(jnp.any, breaches)]).any()
