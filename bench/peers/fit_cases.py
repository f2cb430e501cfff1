"""Whole default fits, with their evidence, beside a peer's bare point estimate."""

import importlib.util
import time
import warnings
from collections.abc import Callable

import numpy as np

from cases import Case
from glm_problem import Doubles
from runner import Outcome, Report, Runner


def time_whole(runner: Runner, call: str, columns: Doubles, by: str = "") -> Report:
    """The columns are named x0, x1 and so on. The time includes building the design."""
    count, rows = columns.shape
    settings = {"call": call, "rows": rows, "columns": count, "by": by}
    return runner.ours("whole", settings | {"precision": "f64", "repeats": 2}, columns)


def beside(ours: Report, package: str, find_slope: Callable[[], float]) -> Outcome:
    """The peer's first slope must lie well within our posterior for it."""
    problems = [] if ours["reliable"] else ["the evidence is not reliable"]
    if importlib.util.find_spec(package) is None:
        return Outcome(ours["seconds"], None, None, problems, f"{package} is not installed")
    times = []
    for _ in range(3):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            slope = find_slope()
        times.append(time.perf_counter() - start)
    if not abs(slope - ours["slope"]) < 0.5 * ours["slope_sd"]:
        problems.append(f"the first slope is {ours['slope']:.4f}, and the peer's {slope:.4f}")
    note = f"SE {ours['standard_error']:.4f}"
    return Outcome(ours["seconds"], min(times), None, problems, note)


def whole_logistic(rows: int, features: int) -> Case:
    def case(runner: Runner, _limits: Report) -> Outcome:
        random = np.random.default_rng(0)
        columns = random.normal(size=(features + 1, rows))
        slopes = random.normal(size=features) / np.sqrt(features)
        columns[0] = slopes @ columns[1:] > random.logistic(size=rows)
        ours = time_whole(runner, "logistic(x0 ~ .)", columns)
        design = np.ascontiguousarray(columns[1:].T)

        def find_slope() -> float:
            from sklearn.linear_model import LogisticRegression

            peer = LogisticRegression(C=2.5**2, solver="newton-cholesky")
            return float(peer.fit(design, columns[0]).coef_[0, 0])

        return beside(ours, "sklearn", find_slope)

    return case


def whole_factor(rows: int, levels: int) -> Case:
    def case(runner: Runner, _limits: Report) -> Outcome:
        random = np.random.default_rng(0)
        x, codes = random.normal(size=rows), random.integers(levels, size=rows)
        y = random.normal(x + random.normal(size=levels)[codes])
        ours = time_whole(runner, "gaussian(x0 ~ x1 + factor(x2))", np.stack([y, x, codes]))

        def find_slope() -> float:
            from scipy import sparse
            from sklearn.linear_model import Ridge
            from sklearn.preprocessing import OneHotEncoder

            design = sparse.hstack([x[:, None], OneHotEncoder().fit_transform(codes[:, None])])
            peer = Ridge(0.1, fit_intercept=False, solver="cholesky").fit(design.tocsr(), y)
            # Ours is for a standardised column.
            return float(peer.coef_[0] * x.std())

        return beside(ours, "sklearn", find_slope)

    return case


def whole_repeats(groups: int, rows: int) -> Case:
    """Counts in two conditions, as for each gene of an experiment."""

    def case(runner: Runner, _limits: Report) -> Outcome:
        random = np.random.default_rng(0)
        treated = np.resize([0.0, 1.0], rows)
        logs = random.normal(4, 1, (groups, 1)) + random.normal(0, 0.5, (groups, 1)) * treated
        counts = random.poisson(random.gamma(5, np.exp(logs) / 5))
        columns = np.stack(np.broadcast_arrays(counts, treated, np.arange(groups)[:, None]))
        ours = time_whole(runner, "negbin(x0 ~ x1)", columns.reshape(3, -1), by="x2")

        def find_slope() -> float:
            from statsmodels.discrete.discrete_model import NegativeBinomial

            design = np.column_stack([np.ones(rows), treated])
            fits = [NegativeBinomial(own, design).fit(disp=False) for own in counts]
            return float(fits[0].params[1] * treated.std(ddof=1))

        return beside(ours, "statsmodels", find_slope)

    return case
