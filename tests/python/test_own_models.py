"""One model through each door: z ~ N(0, I) and x ~ N(z, I), in two dimensions."""

import math
from typing import Any

import numpy as np
import pytest

import cuelbo
from cuelbo import traced

X = np.array([1.0, -2.0])
LOG_EVIDENCE = -math.log(4 * math.pi) - 5 / 4


def log_joint(z: Any, x: Any = X) -> Any:
    return -(z**2 + (x - z) ** 2).sum(-1) / 2 - 2 * math.log(2 * math.pi)


def by_callback() -> cuelbo.Model:
    return cuelbo.Model.from_callback(
        log_joint, 2, value_and_gradient=lambda z: (log_joint(z), X - 2 * z), observations=X
    )


def by_tracing() -> cuelbo.Model:
    model = traced.Builder()
    z = model.real("z", 2)
    model.prior(z, traced.normal(0, 1))
    model.observe(traced.data("y", X), traced.normal(np.eye(2) @ z, 1))
    return model.build()


def by_jax() -> cuelbo.Model:
    return cuelbo.Model.from_jax(log_joint, ["a", "b"])


def by_torch() -> cuelbo.Model:
    torch = pytest.importorskip("torch")
    return cuelbo.Model.from_torch(lambda z: log_joint(z, torch.tensor(X)), 2)


@pytest.mark.parametrize("door", [by_callback, by_tracing, by_jax, by_torch])
def test_the_posterior_and_evidence_are_found(door: Any) -> None:
    model = door()
    assert cuelbo.check_gradient(model, [0.3, 0.1]).passed
    fit = cuelbo.fit(model)
    assert abs(fit.log_evidence.value - LOG_EVIDENCE) < 4 * fit.log_evidence.se + 1e-9
    assert fit.q is not None
    ratio = fit.q.sd**2 / 0.5
    divergence = (ratio - 1 - np.log(ratio)).sum() / 2 + ((fit.q.mean - X / 2) ** 2).sum()
    assert divergence < 0.005  # The gain in nats at which a fit stops.


def test_doors_can_be_compared() -> None:
    for own in cuelbo.compare(by_callback(), by_tracing()).models:
        assert abs(own.probability - 0.5) < 4 * own.probability_se + 1e-9


def test_a_wrong_gradient_is_named() -> None:
    model = cuelbo.Model.from_callback(
        log_joint, ["a", "b"], value_and_gradient=lambda z: (log_joint(z), (X - 2 * z) * [1, -1])
    )
    assert cuelbo.check_gradient(model, [0.3, 0.1]).faults == [1]


def test_a_callbacks_exception_reaches_the_caller_and_spares_the_context() -> None:
    def fails(z: Any) -> Any:
        raise KeyError("mine")

    context = cuelbo.Context()
    with pytest.raises(KeyError, match="mine"):
        cuelbo.fit(cuelbo.Model.from_callback(fails, 2), context=context)
    with pytest.raises(cuelbo.InputError, match="shape"):
        cuelbo.fit(cuelbo.Model.from_callback(lambda z: z, 2), context=context)
    with pytest.raises(cuelbo.Error, match=r"(?i)nan"):
        cuelbo.fit(cuelbo.Model.from_callback(lambda z: z[:, 0] * np.nan, 2), context=context)
    assert cuelbo.fit(by_callback(), context=context).converged


def test_operators_and_constraints_follow_numpy() -> None:
    model = traced.Builder()
    z, scale = model.real("z", 3), model.positive("scale")
    model.prior(z, traced.normal(0, 1))
    model.prior(scale, traced.half_normal(1))

    def formula(z: Any, scale: Any, where: Any) -> Any:
        return (
            where(z > 0, 2 - z**2, 1 / scale) * X[0] - abs(z[-1]) + 2**z + z[[2, 0, 1]] - z[1:][0]
        )

    model.report("f", formula(z, scale, traced.where))
    point = np.array([0.5, -1.0, -2.0])
    values = model.build().constrain([*point, math.log(3)])[0]
    assert values == pytest.approx([*point, 3, *formula(point, 3, np.where)])
    with pytest.raises(cuelbo.InputError, match="where"):
        bool(z[0] > 0)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_vector_stays_whole_in_arviz() -> None:
    assert cuelbo.fit(by_tracing()).to_arviz(400).posterior["z"].shape == (4, 100, 2)


def test_a_regressions_likelihood_serves_a_traced_model() -> None:
    model = traced.Builder()
    z = model.real("z")
    model.prior(z, traced.normal(0, 1))
    model.report("binomial", traced.likelihood("logistic", z, trials=5).log_density(2))
    model.report("gaussian", traced.likelihood("gaussian", z, 2).log_density(1))
    expected = [0, math.log(10 / 32), -1 / 8 - math.log(8 * math.pi) / 2]
    assert model.build().constrain([0.0])[0] == pytest.approx(expected)
    with pytest.raises(cuelbo.InputError, match="did you mean 'gamma'"):
        traced.likelihood("gama", z, 1)


def test_a_scan_follows_a_decay_and_composed_laws_keep_their_constants() -> None:
    model = traced.Builder()
    start = model.real("start")
    model.prior(start, traced.mixture([1, 3], [traced.normal(0, 1), traced.normal(0, 1)]))
    model.prior(model.positive("spare"), traced.truncated(traced.normal(1, 2), low=0))
    root = model.correlation_root("rho", 2)
    model.prior(root, traced.lkj(2))
    model.prior(
        model.real("pair", 2), traced.multivariate_normal([0, 1], traced.cholesky([[2, 1], [1, 2]]))
    )
    level, _ = traced.scan([start, 0.5], 3, lambda level, rate: [level * rate, rate])
    y = np.array([1.2, 0.4, 0.5])
    model.observe(y, traced.censored(traced.normal(level, 1), high=9))
    decay = np.array([1, 0.5, 0.25])
    covariance = np.eye(3) + np.outer(decay, decay)
    truth = -(np.linalg.slogdet(2 * np.pi * covariance)[1] + y @ np.linalg.solve(covariance, y)) / 2
    evidence = cuelbo.fit(model.build()).log_evidence
    assert evidence.reliable
    assert abs(evidence.value - truth) < 4 * evidence.se + 1e-4
