"""Times a GARCH(1,1) on sp500.csv, and checks it by importance sampling in NumPy."""

import sys
import time

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats

import cuelbo
from cuelbo import traced

Array = NDArray[np.float64]


def garch(returns: Array) -> cuelbo.Model:
    model = traced.Builder("garch")
    mean, floor = model.real("mean"), model.positive("floor")
    alpha, beta = model.interval("alpha", 0, 1), model.interval("beta", 0, 1)
    model.prior(mean, traced.normal(0, 1))
    model.prior(floor, traced.half_normal(1))
    model.prior(alpha, traced.uniform(0, 1))
    model.prior(beta, traced.uniform(0, 1))
    shocks = alpha * (returns - mean) ** 2
    variance = traced.scan(1.0, len(returns), lambda last: floor + shocks + beta * last)
    model.observe(returns, traced.normal(mean, traced.sqrt(variance)))
    return model.build()


def log_joint(returns: Array, z: Array) -> Array:
    mean, floor = z[0], np.exp(z[1])
    alpha, beta = special.expit(z[2:])
    total = stats.norm.logpdf(mean) + stats.halfnorm.logpdf(floor) + z[1]
    total += np.log(alpha * (1 - alpha) * beta * (1 - beta))
    variance = np.ones_like(mean)
    for today in returns:
        total -= (np.log(2 * np.pi * variance) + (today - mean) ** 2 / variance) / 2
        variance = floor + alpha * (today - mean) ** 2 + beta * variance
    return np.asarray(total)


def sampled_evidence(returns: Array, draws: int = 100_000) -> tuple[float, float]:
    centre = optimize.minimize(lambda z: -log_joint(returns, z), [0, -5, -3, 3], tol=1e-2).x
    shape = 0.05 * np.eye(4)
    shape[0, 0] = 3e-4
    for seed, count in enumerate([5000, 5000, 5000, draws]):
        proposal = stats.multivariate_t(centre, shape, df=6, seed=seed)
        z = proposal.rvs(count)
        logs = log_joint(returns, z.T) - proposal.logpdf(z)
        weights = special.softmax(logs)
        centre, shape = weights @ z, np.cov(z.T, aweights=weights)
    return special.logsumexp(logs) - np.log(draws), float(np.std(weights) * np.sqrt(draws))


def main() -> None:
    returns = np.loadtxt(sys.argv[1] if len(sys.argv) > 1 else "data/sp500.csv", skiprows=1)
    truth, error = sampled_evidence(returns)
    print(f"NumPy: {truth:.4f} +/- {error:.4f}")
    for seed in range(3):
        start = time.perf_counter()
        ours = cuelbo.fit(garch(returns), seed=seed).log_evidence
        print(f"{ours.value:.4f} +/- {ours.se:.4f} in {time.perf_counter() - start:.2f} s")
        if not ours.reliable or abs(ours.value - truth) > 4 * np.hypot(ours.se, error):
            sys.exit("that evidence is unreliable or wrong")


if __name__ == "__main__":
    main()
