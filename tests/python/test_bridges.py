"""Models from NumPyro and PyMC, against known evidence.

Each model costs a second or two to compile, so independent cases share one.
"""

import math
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import cuelbo
from cuelbo import traced
from cuelbo._frameworks import jax_batches

jax = pytest.importorskip("jax")
numpyro = pytest.importorskip("numpyro")
pm = pytest.importorskip("pymc")
jnp, dist, sample = jax.numpy, numpyro.distributions, numpyro.sample
from_numpyro = cuelbo.Model.from_numpyro

pytestmark = pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")

GAPPY = np.array([0.3, np.nan, 1.2, np.nan, -0.4])
SEEN = ~np.isnan(GAPPY)
# With a standard normal mean, and unit noise.
GAPPY_EVIDENCE = stats.multivariate_normal.logpdf(GAPPY[SEEN], cov=np.eye(3) + 1)
COUNTS = np.array([3, 9, 1])
COUNTS_EVIDENCE = stats.dirichlet_multinomial.logpmf(COUNTS, [2, 2, 2], 13)
OFF = 1 - np.eye(2)
PAIRS = np.array([[0.9, 1.1], [-1.3, -0.4], [0.2, 0.5], [-0.6, -1.0], [1.5, 0.3]])


@pytest.fixture(autouse=True, scope="module")
def quick_compiler() -> Iterator[None]:
    """These models are so small that optimising their code takes longer than running it."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


def from_pymc(write: Callable[[], object], **options: Any) -> cuelbo.Model:
    with pm.Model(**options) as model:
        write()
    return cuelbo.Model.from_pymc(model)


def fit_quietly(model: cuelbo.Model, **options: Any) -> cuelbo.Fit:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cuelbo.DoubtWarning)
        return cuelbo.fit(model, **options)


def check(model: cuelbo.Model, truth: float, seeds: int = 2) -> cuelbo.Fit:
    for seed in range(seeds):
        fit = fit_quietly(model, seed=seed)
        assert fit.log_evidence.reliable
        assert abs(fit.log_evidence.value - truth) < 4 * fit.log_evidence.se
    return fit


def check_mean(fit: cuelbo.Fit, name: str, truth: float) -> None:
    [own] = [own for own in fit.posterior if own.name == name]
    assert abs(own.mean - truth) < 4 * own.sd / math.sqrt(fit.draws_ess)


def check_doubts(make: Callable[[], cuelbo.Model], expected: dict[str, str]) -> None:
    """Just these sites are named, each in a warning that has these words."""
    with pytest.warns(cuelbo.DoubtWarning) as caught:
        make()
    texts = [str(own.message) for own in caught if own.category is cuelbo.DoubtWarning]
    found = {re.findall(r"'(\w+)'", text)[0]: text for text in texts}
    assert found.keys() == expected.keys()
    for site, words in expected.items():
        assert words in found[site]


def test_one_model_written_four_ways_has_one_evidence(data: Path) -> None:
    frame = pd.read_csv(data / "mcycle.csv")
    x, y = frame["times"].to_numpy(), frame["accel"].to_numpy()
    design = np.column_stack([np.ones(len(x)), x])

    def joint(sigma: float) -> float:
        covariance = (design * [50**2, 2**2]) @ design.T + sigma**2 * np.eye(len(x))
        return math.exp(stats.multivariate_normal.logpdf(y, cov=covariance) - sigma / 50 + 700) / 50

    truth = math.log(integrate.fixed_quad(np.vectorize(joint), 25, 80, n=48)[0]) - 700

    priors = "c(Intercept=normal(0, 50), times=normal(0, 2), sigma=exponential(0.02))"
    call = f"gaussian(accel ~ times, standardize=false, priors={priors})"

    builder = traced.Builder()
    a, b, sigma = builder.real("a"), builder.real("b"), builder.positive("sigma")
    builder.prior(a, traced.normal(0, 50))
    builder.prior(b, traced.normal(0, 2))
    builder.prior(sigma, traced.exponential(0.02))
    builder.observe(traced.data("y", y), traced.normal(a + b * traced.data("x", x), sigma))

    def in_numpyro(x: Any, y: Any = None) -> None:
        mean = sample("a", dist.Normal(0, 50)) + sample("b", dist.Normal(0, 2)) * x
        sample("y", dist.Normal(mean, sample("sigma", dist.Exponential(0.02))), obs=y)

    def in_pymc() -> None:
        mean = pm.Normal("a", 0, 50) + pm.Normal("b", 0, 2) * pm.Data("x", x)
        pm.Normal("y", mean, pm.Exponential("sigma", 0.02), observed=y)

    ranking = cuelbo.compare(
        cuelbo.Model.from_call(frame, call),
        builder.build(),
        from_numpyro(in_numpyro, x, y=jnp.asarray(y)),  # in single precision, as JAX makes it
        from_pymc(in_pymc),
    )
    for own in ranking.models:
        assert own.log_evidence.reliable
        assert abs(own.log_evidence.value - truth) < 4 * own.log_evidence.se
        assert abs(own.probability - 0.25) < 4 * own.probability_se
    for own in ranking.models[1:]:
        assert [each.name for each in own.summary] == ["a", "b", "sigma"]
        check_mean(own, "sigma", ranking.models[0].summary[2].mean)


@pytest.mark.skipif("CUELBO_EIGHT_SCHOOLS" not in os.environ, reason="needs CUELBO_EIGHT_SCHOOLS")
def test_centred_eight_schools() -> None:
    table = cuelbo.read_table(os.environ["CUELBO_EIGHT_SCHOOLS"])
    y, sigma = table["y"], table["sigma"]

    def in_numpyro() -> None:
        mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
        with numpyro.plate("school", 8):
            sample("y", dist.Normal(sample("theta", dist.Normal(mu, tau)), sigma), obs=y)

    def in_pymc() -> None:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", theta, sigma, observed=y)

    check(from_numpyro(in_numpyro), -31.311)
    check(from_pymc(in_pymc), -31.311)


def test_constrained_unknowns_keep_their_constants_names_and_shapes() -> None:
    def of_pairs(r: float) -> float:
        return (
            0.75 * (1 - r * r) * stats.multivariate_normal.pdf(PAIRS, cov=[[1, r], [r, 1]]).prod()
        )

    def of_bounded(b: float) -> float:
        return math.log(2 / max(b, 1)) * stats.norm.pdf(0.7, b, 0.05)

    truth = COUNTS_EVIDENCE + math.log(
        integrate.quad(of_pairs, -1, 1)[0] * integrate.quad(of_bounded, 0.3, 1.1)[0]
    )

    def in_numpyro() -> None:
        p = sample("p", dist.Dirichlet(np.full(3, 2.0)))
        sample("counts", dist.Multinomial(13, p), obs=COUNTS)
        root = sample("root", dist.LKJCholesky(2, 2.0))
        numpyro.deterministic("R", root @ root.T)
        sample("pairs", dist.MultivariateNormal(0.0, scale_tril=root), obs=PAIRS)
        b = sample("b", dist.Uniform(0, sample("a", dist.Uniform(1, 2))))
        sample("y", dist.Normal(b, 0.05), obs=0.7)

    def in_pymc() -> None:
        pm.Multinomial("counts", 13, pm.Dirichlet("p", [2, 2, 2], dims="kind"), observed=COUNTS)
        r = pm.LKJCorr("r", n=2, eta=2)
        r = r[0] if r.ndim == 1 else r[1, 0]  # PyMC 6 gives a matrix
        matrix = pm.Deterministic("R", np.eye(2) + r * OFF)
        pm.MvNormal("pairs", 0, matrix, observed=PAIRS)
        pm.Normal("y", pm.Uniform("b", 0, pm.Uniform("a", 1, 2)), 0.05, observed=0.7)

    labelled = from_pymc(in_pymc, coords={"kind": ["u", "v", "w"]})
    for model, second in [(from_numpyro(in_numpyro), "p[1]"), (labelled, "p[v]")]:
        fit = check(model, truth, seeds=1)
        check_mean(fit, second, 11 / 19)
        draws = fit.draws(400)
        assert draws["R"].shape == (400, 2, 2)
        np.testing.assert_array_equal(draws["R"][:, 1, 0], draws["R[1,0]"])
        np.testing.assert_allclose(draws["p"].sum(axis=1), 1)
        assert (draws["b"] < draws["a"]).all()
        inference = fit.to_arviz(400)
        assert inference.posterior["R"].shape == (4, 100, 2, 2)
        np.testing.assert_array_equal(inference.observed_data["pairs"], PAIRS)
    assert list(inference.posterior["p"].coords["kind"]) == ["u", "v", "w"]


def test_pymc_priors_that_need_mending_integrate_to_one() -> None:
    def write() -> None:
        pm.LKJCholeskyCov("cov", n=3, eta=30, sd_dist=pm.LogNormal.dist(0, 0.1), compute_corr=False)
        pm.VonMises("angle", 0.5, 30)
        pm.TruncatedNormal("tail", 1, 2, lower=-6.5, upper=-6)

    check(from_pymc(write), 0, seeds=1)


def test_numpyro_missing_data_scans_and_large_counts() -> None:
    from numpyro.contrib.control_flow import scan

    steps = np.array([0.3, -0.2, 1.0])
    trials, wins = np.full(300, 30000), np.random.default_rng(0).binomial(30000, 0.3, 300)
    of_walk = stats.multivariate_normal.logpdf(
        steps, cov=np.minimum.outer([1, 2, 3], [1, 2, 3]) + np.eye(3)
    )
    of_wins = special.betaln(wins.sum() + 1, (trials - wins).sum() + 1) - np.sum(
        np.log(trials + 1) + special.betaln(wins + 1, trials - wins + 1)
    )
    narrow_trials, narrow_wins = jnp.asarray(trials, "int32"), jnp.asarray(wins, "int32")

    def walk(level: Any, y: Any) -> tuple[Any, None]:
        level = sample("level", dist.Normal(level, 1))
        sample("step", dist.Normal(level, 1), obs=y)
        return level, None

    def model() -> None:
        means = sample("means", dist.Normal().expand([3]))
        sample("masked", dist.Normal(means[0], 1).mask(SEEN), obs=GAPPY)
        gaps = sample("gaps", dist.Normal().expand([2]).mask(False))
        sample("filled", dist.Normal(means[1], 1), obs=jnp.asarray(GAPPY).at[~SEEN].set(gaps))
        with numpyro.plate("rows", 5):
            sample("merged", dist.Normal(means[2], 1), obs=GAPPY, obs_mask=SEEN)
        scan(walk, 0.0, steps)
        sample("wins", dist.Binomial(narrow_trials, sample("p", dist.Uniform())), obs=narrow_wins)

    fit = check(from_numpyro(model), 3 * GAPPY_EVIDENCE + of_walk + of_wins)
    assert fit.rows == 3 * 3 + 3 + 300
    check_mean(fit, "merged[1]", np.nansum(GAPPY) / 4)


def test_pymc_missing_data_two_modes_and_large_counts() -> None:
    grid = np.linspace(-12, 12, 200001)
    of_square = np.trapezoid(stats.norm.pdf(grid, 3, 10) * stats.norm.pdf(100, grid**2), grid)
    data = GAPPY.copy()

    def write() -> None:
        pm.Normal("y", pm.Normal("mean"), 1, observed=data)
        pm.Poisson("count", pm.Exponential("rate", 1), observed=np.ma.array([2, 0], mask=[0, 1]))
        pm.Normal("square", pm.Normal("root", 3, 10) ** 2, 1, observed=100)
        # PyTensor alone would take the log gamma of these trials in single precision.
        pm.Binomial("wins", 30000, pm.Uniform("p"), observed=[9000])

    model = from_pymc(write)
    data[:] = 0
    fit = check(model, GAPPY_EVIDENCE + math.log(of_square / 8 / 30001))
    check_mean(fit, "y[1]", np.nansum(GAPPY) / 4)
    assert "count[1]" not in model.reported


def test_an_operation_that_jax_lacks_still_runs() -> None:
    import pytensor
    from pytensor.compile.ops import wrap_py

    def write() -> None:
        scalar = [pytensor.tensor.dscalar]
        opaque = wrap_py(itypes=scalar, otypes=scalar)(lambda x: np.array(2 * x))
        pm.Normal("y", opaque(pm.Normal("x")), 1, observed=1.0)

    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        model = from_pymc(write)
    bound = cuelbo.estimate(
        model, q=cuelbo.Approximation.mean_field([0.4], [0.2**0.5]), samples=64, gradient="none"
    )
    assert bound.value == pytest.approx(stats.norm.logpdf(1, 0, 5**0.5), abs=1e-9)


def test_every_numpyro_site_that_spoils_the_evidence_is_named() -> None:
    class Kernel(dist.Distribution):
        support = dist.constraints.real

        def log_prob(self, value: Any) -> Any:
            return -(value**2) / 2

    def model() -> None:
        x = sample("fine", dist.Normal())
        sample("folded", dist.FoldedDistribution(dist.Normal(x, 1)).expand([3]))
        sample("flat", dist.ImproperUniform(dist.constraints.ordered_vector, (), (2,)))
        sample("masked", dist.Normal().mask(False))
        sample("kernel", Kernel())
        numpyro.factor("factor", -(x**2))
        numpyro.param("parameter", 1.0)
        sample("soft", dist.Normal(0, 0.1), obs=x + 1)
        sample("switched", dist.Normal().mask(x > 0), obs=0.0)
        sample("repeated", dist.Normal(x * np.ones((3, 1))), obs=np.ones(3))
        sample("negative", dist.Laplace(0, x + 2), obs=0.0)
        sample("indefinite", dist.MultivariateNormal(0, np.eye(2) + x * OFF), obs=PAIRS)
        sample("shares", dist.Categorical(jax.nn.sigmoid(x) * np.ones(2)), obs=0)
        numpyro.deterministic("large", x * np.ones(3000))
        half = sample("half", dist.HalfNormal().mask(False))
        sample("imputed", dist.Normal(), obs=half)
        with numpyro.plate("rows", 10, subsample_size=2) as rows:
            sample("subsampled", dist.Normal(x), obs=jnp.arange(10.0)[rows])
        with numpyro.handlers.scale(scale=2):
            sample("scaled", dist.Normal())

    expected = {
        "flat": "improper",
        "masked": "improper",
        "kernel": "integrates to 2.51",
        "factor": "factor",
        "parameter": "no prior",
        "soft": "depends on the unknowns",
        "switched": "mask",
        "repeated": "counts several times",
        "negative": "cut short",
        "indefinite": "cut short",
        "shares": "cut short",
        "large": "left out",
        "imputed": "depends on the unknowns",
        "half": "improper",
        "subsampled": "subsampled",
        "scaled": "scaled",
    }
    check_doubts(lambda: from_numpyro(model), expected)


def test_every_pymc_variable_that_spoils_the_evidence_is_named() -> None:
    transforms, normal = pm.distributions.transforms, pm.Normal.dist

    def write() -> None:
        x = pm.Normal("fine")
        pm.HalfNormal("walled", default_transform=None)
        pm.Flat("flat")
        pm.HalfFlat("half_flat")
        pm.Normal("halved", transform=transforms.log, initval=1)
        pm.Normal("ordered", shape=2, transform=transforms.ordered, initval=[0, 1])
        pm.GaussianRandomWalk("walk", init_dist=pm.Flat.dist(), shape=3)
        pm.LKJCholeskyCov("sds", n=2, eta=2, sd_dist=normal(), compute_corr=False)
        pm.Potential("potential", -(x**2))
        pm.Normal("negative", 0, x + 2, observed=0)
        pm.MvNormal("indefinite", 0, np.eye(2) + x * OFF, observed=PAIRS)
        pm.Deterministic("large", x * np.ones(3000))
        pm.Normal("scaled", x, observed=[1, 2], total_size=10)

    expected = {
        "flat": "improper",
        "half_flat": "improper",
        "halved": "integrates to 0.5",
        "ordered": "transform ordered",
        "walk": "improper",
        "sds": "not known to integrate",
        "potential": "Potential",
        "negative": "cut short",
        "indefinite": "cut short",
        "large": "left out",
        "scaled": "scaled",
    }
    check_doubts(lambda: from_pymc(write), expected)


def test_such_a_model_has_a_posterior_but_no_evidence() -> None:
    with pytest.warns(cuelbo.DoubtWarning, match="'mean' is improper"):
        flat = from_pymc(lambda: pm.Normal("y", pm.Flat("mean"), observed=[1.0, 2.0]))
    with pytest.warns(cuelbo.DoubtWarning):
        ranking = cuelbo.compare(flat, cuelbo.Model.from_call({"y": [1, 2]}, "gaussian(y ~ 1)"))
    own = ranking.models[0]
    assert not own.log_evidence.reliable
    assert (own.evidence_kind, own.probability) == ("unnormalised", None)
    assert "'mean'" in own.model_warnings[0]
    check_mean(own, "mean", 1.5)


def test_a_posterior_that_rounds_to_zero_is_not_reliable() -> None:
    """Half of this one lies below the least double."""
    model = from_pymc(lambda: pm.Poisson("y", pm.Gamma("rate", 0.001, 0.001), observed=0))
    fit = fit_quietly(model, method="modes")
    assert not fit.log_evidence.reliable
    assert "of rate" in {own.code: own.message for own in fit.findings}["unsafe_range"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: from_numpyro(lambda: sample("k", dist.Bernoulli(0.5))), "discrete unknowns 'k'"),
        (lambda: from_pymc(lambda: pm.Normal("x", pm.Poisson("k", 1))), "discrete unknowns 'k'"),
        (lambda: from_numpyro(lambda: None), "no unknowns"),
        (lambda: from_pymc(lambda: None), "no continuous unknowns"),
        (lambda: from_numpyro(pm.Model()), "not a NumPyro model"),
        (lambda: cuelbo.Model.from_pymc(print), "not a pymc.Model"),
        (
            lambda: from_numpyro(
                lambda: sample("y", dist.Normal(sample("x", dist.Normal())), GAPPY)
            ),
            "2 of the observations of 'y' are NaN",
        ),
        (
            lambda: from_pymc(lambda: pm.Exponential("y", pm.HalfNormal("x"), observed=-1)),
            "that of 'y' is -inf",
        ),
        (
            lambda: from_pymc(
                lambda: pm.Normal("y", pm.Normal("x"), observed=pm.Minibatch(PAIRS, batch_size=2))
            ),
            "'y' is random",
        ),
    ],
)
def test_bad_models_are_refused(make: Callable[[], cuelbo.Model], words: str) -> None:
    with pytest.raises(cuelbo.InputError, match=words):
        make()


def test_draws_that_come_by_dlpack_give_the_same_values() -> None:
    """As they do on a GPU. Twenty rows take two batches, and the second is padded."""
    z = np.random.default_rng(0).normal(size=(20, 2))
    with jax.enable_x64(True):
        exported = jnp.asarray(z)
    both = jax_batches(jax.value_and_grad(lambda x: (x**3).sum()), lambda _: 16)
    values, slopes = both(exported)
    assert isinstance(values, jax.Array)
    np.testing.assert_allclose(values, (z**3).sum(axis=1), rtol=1e-14)
    np.testing.assert_allclose(slopes, 3 * z**2, rtol=1e-14)


def test_the_libraries_are_optional_and_keep_their_settings() -> None:
    script = "import cuelbo, sys; assert not {'jax', 'numpyro', 'pymc'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    from_pymc(lambda: pm.Normal("x"))
    assert jnp.zeros(1).dtype == np.float32
    # PyMC's own JAX samplers still get double precision by importing this.
    assert "pytensor.link.jax.dispatch" not in sys.modules
