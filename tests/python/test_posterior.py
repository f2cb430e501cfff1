"""Summaries, draws, predictions, leave-one-out and sensitivity, against quadrature."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import cuelbo

LINE = "gaussian(y ~ x, priors=c(Intercept=normal(0, 10), x=normal(0, 2), sigma=exponential(1)))"
FLAT = "gaussian(y ~ 1, priors=c(Intercept=normal(0, 10), sigma=exponential(1)))"
STORED = Path(__file__).resolve().parents[1] / "stored"


class Linear:
    """y ~ Normal(X b, sigma) with independent normal priors on b, by a grid over sigma."""

    def __init__(self, x: Any, y: Any, prior_sds: Any, sigma_mean: float = 1) -> None:
        self.sigma = np.geomspace(0.02, 60, 1500)
        variance = self.sigma[:, None, None] ** 2
        self.covariance = np.linalg.inv(x.T @ x / variance + np.diag(np.power(prior_sds, -2.0)))
        self.mean = (self.covariance / variance) @ (x.T @ y)
        logs = (
            -len(y) * np.log(self.sigma * np.sqrt(2 * np.pi))
            - np.log(prior_sds).sum()
            + np.linalg.slogdet(self.covariance)[1] / 2
            - (y @ y - self.mean @ (x.T @ y)) / (2 * self.sigma**2)
            + stats.expon.logpdf(self.sigma, scale=sigma_mean)
            + np.log(self.sigma * np.log(self.sigma[1] / self.sigma[0]))
        )
        self.log_evidence, self.weights = special.logsumexp(logs), special.softmax(logs)

    def quantile(self, share: float, row: Any, noise: bool = False) -> float:
        """Of row . b, or of a new observation there."""
        centres = self.mean @ row
        sds = np.sqrt(row @ self.covariance @ row + noise * self.sigma**2)
        return optimize.brentq(
            lambda t: self.weights @ stats.norm.cdf(t, centres, sds) - share, -1e3, 1e3
        )


def line_data(seed: int, rows: int = 15) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    x = rng.normal(20, 5, rows)
    return pd.DataFrame({"x": x, "y": 0.4 * x - 5 + rng.normal(0, 1, rows)})


def design(data: pd.DataFrame, x: Any = None) -> Any:
    x = np.asarray(data.x if x is None else x, dtype=float)
    return np.column_stack([np.ones(len(x)), x - data.x.mean()])


def quantile_error(ess: float, share: float = 0.025) -> float:
    """Of a sample's quantile, in standard deviations."""
    return np.sqrt(share * (1 - share) / ess) / stats.norm.pdf(stats.norm.ppf(share))


@pytest.mark.filterwarnings("ignore:A few draws dominate the ELBO")
@pytest.mark.parametrize("seed", range(3))
def test_the_summary_is_in_the_datas_units(seed: int) -> None:
    data = line_data(seed)
    fit = cuelbo.fit(data, LINE, seed=seed)
    truth = Linear(design(data), data.y.to_numpy(), [10, 2])
    intercept, slope, sigma = fit.summary
    assert fit.draws_reliable
    for own, row in ((intercept, design(data, [0])[0]), (slope, np.array([0.0, 1]))):
        expected = [truth.quantile(share, row) for share in (0.025, 0.5, 0.975)]
        allowed = 4 * own.sd * quantile_error(fit.draws_ess)
        assert [own.low, own.median, own.high] == pytest.approx(expected, abs=allowed)
    passed = np.cumsum(truth.weights) - truth.weights / 2
    shares = np.interp([sigma.low, sigma.high], truth.sigma, passed)
    assert shares == pytest.approx([0.025, 0.975], abs=4 * np.sqrt(0.025 / fit.draws_ess))
    assert sigma.high - sigma.median > 1.3 * (sigma.median - sigma.low)


def test_a_dummy_is_the_contrast() -> None:
    data = {"y": [10.0, 12, 11, 9, 8] * 20 + [20.0, 21, 19] * 10, "g": ["a"] * 100 + ["b"] * 30}
    intercept, contrast, _ = cuelbo.fit(data, "gaussian(y ~ g)").summary
    assert (intercept.mean, contrast.mean) == pytest.approx((10, 10), abs=0.1 * contrast.sd)


@pytest.mark.parametrize("options", [{"family": "meanfield"}, {"method": "annealing"}])
def test_draws_are_of_the_posterior_and_not_of_q(options: dict[str, Any]) -> None:
    rng = np.random.default_rng(1)
    a = rng.normal(size=60)
    b = a + rng.normal(0, 0.2, 60)
    y = a + rng.normal(size=60)
    priors = "c(a=normal(0, 3), b=normal(0, 3), sigma=exponential(1))"
    call = f"gaussian(y ~ 0 + a + b, standardize=false, priors={priors})"
    draws = cuelbo.fit({"a": a, "b": b, "y": y}, call, **options).draws()
    truth = Linear(np.column_stack([a, b]), y, [3, 3])
    expected = [truth.quantile(share, np.array([1.0, 0])) for share in (0.16, 0.84)]
    allowed = 4 * draws["a"].std() * quantile_error(draws.ess / 2, 0.16)
    assert draws.reliable
    assert np.quantile(draws["a"], [0.16, 0.84]) == pytest.approx(expected, abs=allowed)


def test_predictions_from_a_saved_fit(tmp_path: Path) -> None:
    data = line_data(4)
    fit = cuelbo.fit(data, LINE)
    fit.save(tmp_path / "fit.json")
    new = [0.0, 20, 45]
    result = cuelbo.predict({"other": [1, 2, 3], "x": new}, tmp_path / "fit.json", coverage=0.9)
    truth, found = Linear(design(data), data.y.to_numpy(), [10, 2]), result.predictions
    assert result.reliable
    for i, row in enumerate(design(data, new)):
        assert abs(found["fitted"][i] - truth.weights @ truth.mean @ row) < 4 * found["se"][i]
        for prefix in ("", "y_"):
            ends = [truth.quantile(share, row, bool(prefix)) for share in (0.05, 0.95)]
            allowed = 4 * (ends[1] - ends[0]) / 3.29 * quantile_error(fit.draws_ess, 0.05)
            own = [found[prefix + "low"][i], found[prefix + "high"][i]]
            assert own == pytest.approx(ends, abs=allowed)


@pytest.mark.parametrize("likelihood", ["gaussian", "student", "lognormal", "gamma", "negbin"])
def test_intervals_cover_new_observations(likelihood: str) -> None:
    rng = np.random.default_rng(2)
    x = rng.normal(size=6000)
    eta = 4 + 0.5 * x
    y = {
        "gaussian": lambda: rng.normal(eta, 2),
        "student": lambda: eta + rng.standard_t(4, len(x)),
        "lognormal": lambda: rng.lognormal(eta, 0.5),
        "gamma": lambda: rng.gamma(3, np.exp(eta) / 3),
        "negbin": lambda: rng.poisson(rng.gamma(3, np.exp(eta) / 3)),
    }[likelihood]()
    fit = cuelbo.fit({"x": x[:4000], "y": y[:4000]}, f"{likelihood}(y ~ x)")
    found = cuelbo.predict({"x": x[4000:]}, fit, coverage=0.8).predictions
    inside = (found["y_low"] <= y[4000:]) & (y[4000:] <= found["y_high"])
    assert inside.mean() == pytest.approx(0.8, abs=4 * np.sqrt(0.16 * (1 / 2000 + 1 / 4000)))


def test_known_and_new_levels() -> None:
    rng = np.random.default_rng(3)
    effects, levels = rng.normal(0, 3, 200), np.repeat(np.arange(200), 10)
    data = pd.DataFrame({"g": [f"g{i}" for i in levels], "y": rng.normal(effects[levels], 1)})
    fit = cuelbo.fit(data, "gaussian(y ~ 1 + (1 | g))")
    found = cuelbo.predict({"g": [f"g{i}" for i in range(200)] + ["unseen"]}, fit).predictions
    assert list(found["new_level"]) == [0] * 200 + [1]
    inside = (found["low"][:200] < effects) & (effects < found["high"][:200])
    assert inside.mean() == pytest.approx(0.95, abs=4 * np.sqrt(0.0475 / 200))
    # With this many rows the scales are all but known, and the rest is a closed form.
    between, within = data.groupby("g").y.mean().var(), data.groupby("g").y.var().mean()
    width = found["y_high"][200] - found["y_low"][200]
    assert width == pytest.approx(3.92 * np.sqrt(between + 0.9 * within), rel=0.05)


@pytest.mark.filterwarnings("ignore:The hyperparameters are given")
def test_a_process_predicts_as_its_closed_form_does(tmp_path: Path) -> None:
    x = np.linspace(0, 6, 25)
    data, new = {"x": x, "y": np.sin(x)}, {"x": [0.3, 2.9, 7.5]}
    fit = cuelbo.fit(data, "gp(y ~ x, lengthscale=1, signal_sd=1, noise_sd=0.3)", predict=new)
    fit.save(tmp_path / "fit.json")
    found = cuelbo.predict(new, tmp_path / "fit.json").predictions
    exact = fit.tables["predictions"]
    sds = (exact["high"] - exact["low"]) / 3.92
    for name in ("low", "high", "y_low", "y_high"):
        assert np.all(np.abs(found[name] - exact[name]) < 4 * quantile_error(1000) * sds)


def test_predict_refuses_by_name(data: Path) -> None:
    fit = cuelbo.fit(data / "quine.csv", "poisson(Days ~ Eth + Age)")
    for rows, cause in (
        ({"Eth": ["A"]}, "Age"),
        ({"Eth": ["A"], "Age": ["F9"]}, "F9"),
        ({"Eth": ["A", None], "Age": ["F0", "F0"]}, "row 2"),
    ):
        with pytest.raises(cuelbo.InputError, match=cause):
            cuelbo.predict(rows, fit)


def test_a_fit_of_version_1_says_what_it_lacks(data: Path) -> None:
    fit = cuelbo.load_fit(STORED / "fit-1-fullrank.json")
    assert list(fit.to_pandas()["name"]) == [own.name for own in fit.posterior]
    for ask in (fit.draws, lambda: cuelbo.predict(data / "leuk.csv", fit)):
        with pytest.raises(cuelbo.InputError, match="version 1"):
            ask()


def test_the_program_predicts_and_draws_as_python_does(
    program: Any, pima: Path, small: str
) -> None:
    fitted = program.json("fit", pima, small, "--save", "fit.json", "--draws", "draws.csv")
    saved = cuelbo.load_fit(program.folder / "fit.json")
    assert [vars(own) for own in saved.summary] == fitted["summary"]
    written = cuelbo.read_table(program.folder / "draws.csv")
    assert written["glu"] == pytest.approx(saved.draws()["glu"], rel=1e-6)
    printed = program.json("predict", pima, "--q", "fit.json")["predictions"]
    assert printed["fitted"] == list(cuelbo.predict(pima, saved).predictions["fitted"])


@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_with_gross_outliers(seed: int) -> None:
    data = line_data(seed, 30)
    data.loc[6, "y"] += 40
    data.loc[19, ["x", "y"]] = 70, -10
    x, y = design(data), data.y.to_numpy()
    whole = Linear(x, y, [10, 2]).log_evidence
    rests = (Linear(np.delete(x, i, 0), np.delete(y, i), [10, 2]) for i in range(len(y)))
    brute_force = sum(whole - rest.log_evidence for rest in rests)
    loo = cuelbo.fit(data, LINE, loo=True, seed=seed).loo
    assert loo is not None
    assert loo.reliable
    assert abs(loo.value - brute_force) < min(0.2, 4 * loo.monte_carlo_se)
    assert set(loo.influential[:2]) == {7, 20}


def test_compared_differences_are_paired() -> None:
    comparison = cuelbo.compare(line_data(0, 40), FLAT, LINE, loo=True)
    flat, line = comparison.models
    differences = flat.tables["loo"]["loo"] - line.tables["loo"]["loo"]
    assert flat.loo_difference is not None
    assert flat.loo_difference.value == pytest.approx(differences.sum())
    assert flat.loo_difference.se == pytest.approx(differences.std(ddof=1) * np.sqrt(40))
    assert comparison.loo_agrees


def test_sensitivity_is_the_change_in_the_evidence() -> None:
    data = line_data(5)
    x, y = design(data), data.y.to_numpy()
    usual = Linear(x, y, [10, 2]).log_evidence
    changes = {
        "": lambda f: Linear(x, y, [10 * f, 2 * f], f),
        "x": lambda f: Linear(x, y, [10, 2 * f]),
        "sigma": lambda f: Linear(x, y, [10, 2], f),
    }
    found = {own.prior: own for own in cuelbo.compare(data, LINE, FLAT).models[0].sensitivity}
    for name, changed in changes.items():
        expected = [changed(f).log_evidence - usual for f in (4, 0.25)]
        own = found[name]
        assert [own.wider, own.narrower] == pytest.approx(expected, abs=4 * own.se)


def test_a_ranking_that_rests_on_a_prior_says_so() -> None:
    data = line_data(6, 40)
    strong = cuelbo.compare(data, LINE, FLAT).sensitivity
    assert strong is not None
    assert strong.ranking_survives
    # A slope that leaves the two models level.
    x, noise = design(data), np.random.default_rng(0).normal(size=40)

    def log_factor(slope: float) -> float:
        y = slope * x[:, 1] + noise
        return Linear(x, y, [10, 2]).log_evidence - Linear(x[:, :1], y, [10]).log_evidence

    data["y"] = optimize.brentq(lambda s: log_factor(s) - 0.5, 0, 1) * x[:, 1] + noise
    weak = cuelbo.compare(data, LINE, FLAT).sensitivity
    assert weak is not None
    assert (weak.best_survives, weak.prior) == (False, "x")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_agrees(pima: Path, small: str) -> None:
    import arviz

    fit = cuelbo.fit(pima, small, loo=True)
    data = fit.to_arviz(log_likelihood=True)
    table = arviz.summary(data, round_to="none")
    for own in fit.summary:
        allowed = 4 * own.sd / np.sqrt(min(fit.draws_ess, 4000) / 2)
        assert list(table.loc[own.name, ["mean", "sd"]]) == pytest.approx(
            [own.mean, own.sd], abs=allowed
        )
    assert data.observed_data["type"].sum() == (pd.read_csv(pima)["type"] == "Yes").sum()
    assert data.log_likelihood["type"].dims == ("chain", "draw", "observation")
    assert fit.loo is not None
    error = fit.loo.monte_carlo_se * np.sqrt(1 + 2 * 16384 / data.posterior.attrs["ess"])
    assert arviz.loo(data).elpd_loo == pytest.approx(fit.loo.value, abs=4 * error)
