"""What the form of a PyMC distribution says of its normalisation."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.distribution import support_point
from pymc.distributions.transforms import _default_transform
from pymc.exceptions import NotConstantValueError
from pymc.logprob.abstract import MeasurableOp
from pymc.pytensorf import constant_fold
from pytensor.graph.basic import equal_computations

from .._errors import InputError
from .assembly import ANY, POSITIVE, SHARE
from .normalisation import words

# Each is a density over all of its elements, and integrates to 1 under its default transform.
PLAIN = words("""
    Beta Cauchy Exponential Gamma Gumbel HalfCauchy HalfNormal HalfStudentT InvGamma Laplace
    LogNormal Logistic Normal Pareto StudentT TruncatedNormal Uniform VonMises WeibullBeta
    KroneckerNormal MatrixNormal MvNormal MvStudentT PrecisionMvNormal
""")
# These too, but their elements are tied to each other.
TIED = words("Dirichlet LKJCholeskyCov LKJCorr StickBreakingWeights ZeroSumNormal")
# These too, if they are made of plain ones.
COMPOSITE = words(
    "AutoRegressive EulerMaruyama GARCH11 Mixture PartialObserved RandomWalk Truncated"
)
FLAT = frozenset(["Flat", "HalfFlat", "ICAR"])
# PyMC's log densities of these lack a constant.
INCOMPLETE = frozenset(["CAR"])


def _kind_of_op(op: Any) -> str:
    """A user's class cannot pass for the library's, whatever its name."""
    kind = type(op)
    name = kind.__name__.removesuffix("RV").removesuffix("Clipped").lstrip("_")
    is_own = kind.__module__.startswith(("pymc.", "pytensor."))
    return name if is_own else "a custom distribution"


def kind_of(rv: Any) -> str:
    return _kind_of_op(rv.owner.op)


def components_of(rv: Any, model: Any) -> Iterator[Any]:
    """The unnamed distributions that it is made of."""
    pending = list(rv.owner.inputs)
    seen = set(model.basic_RVs)
    while pending:
        own = pending.pop()
        if own in seen or own.owner is None or not hasattr(own, "dtype"):
            continue
        seen.add(own)
        if isinstance(own.owner.op, MeasurableOp):
            yield own
        pending += own.owner.inputs


def has_default_transform(rv: Any, model: Any) -> bool:
    given, default = model.rvs_to_transforms[rv], _default_transform(rv.owner.op, rv)
    if given is None or default is None:
        return given is default
    free = model.rvs_to_values[rv]
    one, other = (own.backward(free, *rv.owner.inputs) for own in (given, default))
    return type(given) is type(default) and bool(equal_computations([one], [other]))


def is_normalised(rv: Any, model: Any) -> bool:
    """Under its default transform. False only means that the form does not show it."""
    kind, parts = kind_of(rv), list(components_of(rv, model))
    kinds = set(map(kind_of, parts))
    if kind == "Truncated":
        kinds.add(_kind_of_op(rv.owner.op.base_rv_op))
    if kind == "Mixture" and kinds == {"Dirichlet"}:
        return True
    if kind == "LKJCholeskyCov":
        # Its density takes that of the sds to be wholly above zero.
        sds = pm.draw(rv.owner.inputs[-1], 1024, random_seed=0, mode="FAST_COMPILE")
        if not np.all(sds >= 0):
            return False
    return kind in PLAIN | TIED | COMPOSITE and kinds <= PLAIN | COMPOSITE


def safe_range(rv: Any, model: Any) -> tuple[float, float]:
    ranges = {"log": POSITIVE, "simplex": POSITIVE, "logodds": SHARE}
    return ranges.get(getattr(model.rvs_to_transforms[rv], "name", ""), ANY)


def _log_lkj_volume(n: int, eta: float) -> float:
    """The integral of det(R)^(eta - 1) over correlation matrices (Lewandowski et al. 2009)."""
    return sum(
        k * (math.log(math.pi) / 2 + math.lgamma(eta + (k - 1) / 2) - math.lgamma(eta + k / 2))
        for k in range(1, n)
    )


def missing_constant(rv: Any) -> float:
    """PyMC's LKJ densities have had the wrong constant, so it is measured at the identity."""
    kind = kind_of(rv)
    if kind not in ("LKJCorr", "LKJCholeskyCov"):
        return 0
    inputs = rv.owner.inputs[-2:] if kind == "LKJCorr" else rv.owner.inputs[1:3]
    try:
        size, shape = (np.unique(own).item() for own in constant_fold(inputs))
    except (NotConstantValueError, ValueError):
        raise InputError(f"the LKJ prior of {rv.name!r} needs one constant n and eta") from None
    n, eta = int(size), float(shape)
    if kind == "LKJCorr":
        law, of_sds = pm.LKJCorr.dist(n=n, eta=eta), 0
    else:
        sds = pm.Exponential.dist(1.0, shape=n)
        law, of_sds = pm.LKJCholeskyCov.dist(n=n, eta=eta, sd_dist=sds, compute_corr=False), -n
    found = pm.logp(law, support_point(law).eval(mode="FAST_COMPILE")).eval(mode="FAST_COMPILE")
    return of_sds - _log_lkj_volume(n, eta) - float(found)
