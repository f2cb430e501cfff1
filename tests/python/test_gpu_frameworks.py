"""JAX's and PyTorch's own GPU arrays, through DLPack. These need a real card."""

import math
from typing import Any

import numpy as np
import pytest

import cuelbo

LOG_WEIGHTS = np.random.default_rng(0).normal(0, 0.3, 2048)


def check(log_weights: Any, model: cuelbo.Model) -> None:
    """The model is exp(-|z|^2 / 2) in two dimensions."""
    summary = cuelbo.weights(log_weights)
    assert summary.device == "cuda"
    assert summary.log_evidence.value == pytest.approx(
        np.log(np.exp(LOG_WEIGHTS).mean()), abs=1e-12
    )
    fit = cuelbo.fit(model)
    assert fit.device == "cuda"
    assert fit.log_evidence.value == pytest.approx(
        math.log(2 * math.pi), abs=5 * fit.log_evidence.se
    )


def test_jax() -> None:
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    with jax.enable_x64(True):
        on_gpu = jax.numpy.asarray(LOG_WEIGHTS)
    check(on_gpu, cuelbo.Model.from_jax(lambda z: -(z**2).sum() / 2, 2, memory="device"))


def test_numpyro_on_jax() -> None:
    numpyro = pytest.importorskip("numpyro")
    if pytest.importorskip("jax").default_backend() != "gpu":
        pytest.skip("JAX has no GPU")

    def model() -> None:
        rate = numpyro.sample("rate", numpyro.distributions.Exponential(1))
        numpyro.sample("y", numpyro.distributions.Poisson(rate), obs=2)

    fit = cuelbo.fit(cuelbo.Model.from_numpyro(model))
    assert fit.device == "cuda"
    assert fit.log_evidence.value == pytest.approx(-math.log(8), abs=4 * fit.log_evidence.se)


def test_torch() -> None:
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    model = cuelbo.Model.from_torch(lambda z: -(z**2).sum() / 2, 2, memory="device")
    check(torch.as_tensor(LOG_WEIGHTS, device="cuda"), model)
