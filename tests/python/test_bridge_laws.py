"""Every distribution that a bridge takes to be normalised has a log evidence of 0 on its own.

They take some minutes, so they run only under CUELBO_ALL_LAWS=1.
"""

import os
from typing import Any

import numpy as np
import pytest

from cuelbo._bridges import numpyro_laws, pymc_laws
from test_bridges import check, dist, from_numpyro, from_pymc, pm, sample

slow = pytest.mark.skipif(not os.environ.get("CUELBO_ALL_LAWS"), reason="needs CUELBO_ALL_LAWS=1")

ZEROS = np.zeros(2)
COV = np.array([[2, 0.5], [0.5, 1]])
ROOT = np.linalg.cholesky(COV)
NORMAL = dist.Normal(1.0, 2.0, validate_args=False)

NUMPYRO: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["Chi2", "Exponential", "HalfCauchy", "HalfNormal"], (3.0,)),
    **dict.fromkeys(["Beta", "Cauchy", "Gamma", "Gumbel", "InverseGamma", "Laplace"], (2.0, 3.0)),
    **dict.fromkeys(["LogNormal", "LogUniform", "Logistic", "Normal", "Pareto"], (2.0, 3.0)),
    **dict.fromkeys(["Uniform", "VonMises", "Weibull"], (2.0, 3.0)),
    **dict.fromkeys(["LeftTruncatedDistribution", "RightTruncatedDistribution"], (NORMAL, 0.0)),
    **dict.fromkeys(["InverseWishart", "InverseWishartCholesky"], (7.0, COV)),
    **dict.fromkeys(["Wishart", "WishartCholesky"], (7.0, COV)),
    **dict.fromkeys(["LKJ", "LKJCholesky"], (3, 2.0)),
    "BetaProportion": (0.3, 5.0),
    "StudentT": (4.0, 1.0, 2.0),
    "TwoSidedTruncatedDistribution": (NORMAL, 0.0, 2.0),
    "CAR": (ZEROS, 0.6, 2.0, 1 - np.eye(2)),
    "CirculantNormal": (np.zeros(4), np.array([2, 0.5, 0.125, 0.5])),
    "Dirichlet": (np.array([1.0, 2.0, 3.0]),),
    "GaussianRandomWalk": (2.0, 3),
    "GaussianStateSpace": (2, COV / 4, COV),
    "LowRankMultivariateNormal": (ZEROS, np.ones((2, 1)), np.full(2, 2.0)),
    "MatrixNormal": (np.zeros((2, 2)), ROOT, ROOT),
    "MultivariateNormal": (ZEROS, COV),
    "MultivariateStudentT": (6.0, ZEROS, ROOT),
    "ZeroSumNormal": (2.0, (3, 3)),
}

START = {"init_dist": pm.Normal.dist(), "shape": 3}
PYMC: dict[str, dict[str, Any]] = {
    **{name: {"alpha": 3, "beta": 2} for name in ["Beta", "Cauchy", "Gamma", "InverseGamma"]},
    **{name: {"mu": 1, "sigma": 2} for name in ["LogNormal", "Normal"]},
    **{name: {"nu": 4, "sigma": 2} for name in ["HalfStudentT", "StudentT"]},
    "Exponential": {"lam": 2},
    "Gumbel": {"mu": 1, "beta": 2},
    "HalfCauchy": {"beta": 2},
    "HalfNormal": {"sigma": 2},
    "Laplace": {"mu": 1, "b": 2},
    "Logistic": {"s": 2},
    "Pareto": {"alpha": 3, "m": 2},
    "TruncatedNormal": {"sigma": 2, "lower": -1, "upper": 2},
    "Uniform": {"lower": 1, "upper": 4},
    "VonMises": {"mu": 3, "kappa": 2},
    "Weibull": {"alpha": 2, "beta": 3},
    "KroneckerNormal": {"mu": np.zeros(4), "covs": [COV, COV]},
    "MatrixNormal": {"mu": np.zeros((2, 2)), "rowcov": COV, "colcov": COV},
    "MvNormal": {"tau": COV},
    "MvStudentT": {"nu": 6, "mu": ZEROS, "scale": COV},
    "Dirichlet": {"a": [1, 2, 3]},
    "LKJCholeskyCov": {"n": 3, "eta": 1, "sd_dist": pm.Gamma.dist(3, 2)},
    "LKJCorr": {"n": 3, "eta": 2},
    "StickBreakingWeights": {"alpha": 2, "K": 3},
    "ZeroSumNormal": {"sigma": 2, "shape": (3, 3), "n_zerosum_axes": 2},
    "AR": {"rho": [0.5], "sigma": 2, **START},
    "EulerMaruyama": {"dt": 0.1, "sde_fn": lambda x, a: (-a * x, 2), "sde_pars": (1,), **START},
    "GARCH11": {"omega": 1, "alpha_1": 0.1, "beta_1": 0.3, "initial_vol": 1.0, "shape": 3},
    "GaussianRandomWalk": {"sigma": 2, **START},
    "NormalMixture": {"w": [0.3, 0.7], "mu": [-20, 20], "sigma": 1},
    "Truncated": {"dist": pm.Gamma.dist(2, 1), "lower": 1},
}


def test_none_is_left_out() -> None:
    assert NUMPYRO.keys() == numpyro_laws.NORMALISED
    with pm.Model():
        kinds = {pymc_laws.kind_of(rv) for rv in _made_by_pymc()}
    # PyMC makes these two of the others.
    kinds |= {"PartialObserved", "PrecisionMvNormal"}
    assert kinds == pymc_laws.PLAIN | pymc_laws.TIED | pymc_laws.COMPOSITE


def _made_by_pymc() -> list[Any]:
    for name, parameters in PYMC.items():
        getattr(pm, name)(name, **parameters)
    return pm.modelcontext(None).free_RVs


@slow
@pytest.mark.parametrize("name", NUMPYRO)
def test_numpyro(name: str) -> None:
    check(from_numpyro(lambda: sample("x", getattr(dist, name)(*NUMPYRO[name]))), 0, seeds=1)


@slow
@pytest.mark.parametrize("name", PYMC)
def test_pymc(name: str) -> None:
    check(from_pymc(lambda: getattr(pm, name)("x", **PYMC[name])), 0, seeds=1)
