"""The log evidence of cbpp and VerbAgg under prior_scale=2.5 and standardize=false, without cuelbo.

The effects of the first factor are integrated on a grid. Everything else is importance sampled
from a t, which a pilot moves from the mode. It needs NumPy and SciPy, and takes a few minutes.
"""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special, stats

Array = NDArray[np.float64]
DATA = Path(__file__).resolve().parents[2] / "data"
SCALE = 2.5


def read(name: str) -> dict[str, NDArray[np.str_]]:
    with (DATA / f"{name}.csv").open() as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array(rows).T, strict=True))


def dummies(column: NDArray[np.str_]) -> Array:
    return np.array(column[:, None] == np.unique(column), dtype=float)


def log_normal(x: Array, sd: Array | float) -> Array:
    return np.asarray(-0.5 * (x / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi)))


def log_evidence(
    design: Array, crossed: Array, groups: Array, hits: Array, trials: Array, draws: int
) -> tuple[float, float]:
    """The unknowns are the coefficients, the crossed effects, and the two factors' log sds."""
    p, columns = design.shape[1], np.hstack([design, crossed])
    grid, members = np.linspace(-6, 6, 33), sparse.csr_array(groups)
    constant = np.log(special.comb(trials, hits)).sum()
    sds = 2 if crossed.size else 1

    def joint(z: Array) -> tuple[float, Array]:
        tau, other, slopes = np.exp(z[-1]), np.exp(z[-sds]), np.zeros_like(z)
        etas = (columns @ z[:-sds])[:, None] + tau * grid
        softplus = np.maximum(etas, 0) + np.log1p(np.exp(-abs(etas)))
        logs = members.T @ (hits[:, None] * etas - trials[:, None] * softplus)
        logs += log_normal(grid, 1) + np.log(grid[1] - grid[0])
        totals = special.logsumexp(logs, axis=1)
        pulls = members @ np.exp(logs - totals[:, None])
        pulls *= hits[:, None] - trials[:, None] * np.exp(etas - softplus)
        widths = np.where(np.arange(columns.shape[1]) < p, SCALE, other)
        slopes[:-sds] = columns.T @ pulls.sum(axis=1) - z[:-sds] / widths**2
        slopes[-sds:] = 1 - np.exp(2 * z[-sds:]) / SCALE**2
        slopes[-1] += tau * (pulls @ grid).sum()
        slopes[-sds] += ((z[p:-sds] / other) ** 2 - 1).sum()
        prior = log_normal(z[:-sds], widths).sum()
        prior += (log_normal(np.exp(z[-sds:]), SCALE) + np.log(2) + z[-sds:]).sum()
        return constant + totals.sum() + prior, slopes

    start = np.zeros(columns.shape[1] + sds)
    # Small first steps keep the search out of the funnel at an sd of 0.
    mode = optimize.minimize(
        lambda z: tuple(-part for part in joint(z)),
        start,
        jac=True,
        bounds=[(-9, 9)] * columns.shape[1] + [(-1.5, 2)] * sds,
    ).x
    steps = 1e-4 * np.eye(len(mode))
    curvature = np.array([joint(mode - s)[1] - joint(mode + s)[1] for s in steps]) / 2e-4
    shape = 1.15 * np.linalg.inv((curvature + curvature.T) / 2)
    for count in (draws // 4, draws):
        proposal = stats.multivariate_t(mode, shape, df=4 if sds == 1 else 15, seed=count)
        points = proposal.rvs(count)
        logs = np.array([joint(z)[0] for z in points]) - proposal.logpdf(points)
        weights = np.exp(logs - logs.max())
        mode = weights @ points / weights.sum()
        shape = (shape + np.cov(points.T, aweights=weights)) / 2
    return logs.max() + np.log(weights.mean()), weights.std() / weights.mean() / np.sqrt(draws)


def main() -> None:
    d = read("cbpp")
    size = d["size"].astype(float)
    x = np.column_stack([np.ones_like(size), dummies(d["period"])[:, 1:]])
    hits = d["incidence"].astype(float)
    print("cbpp", *log_evidence(x, x[:, :0], dummies(d["herd"]), hits, size, 100_000))
    d = read("verbagg")
    anger = stats.zscore(d["Anger"].astype(float), ddof=1)
    ones = np.ones_like(anger)
    x = np.column_stack([ones, anger, *(dummies(d[c])[:, 1:] for c in ("Gender", "btype", "situ"))])
    hits = dummies(d["r2"])[:, 1]
    print("VerbAgg", *log_evidence(x, dummies(d["item"]), dummies(d["id"]), hits, ones, 8000))


if __name__ == "__main__":
    main()
