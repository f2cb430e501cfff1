"""True inclusion probabilities in NumPy, with Normal(0, 10) priors on the coefficients."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

PRIOR_VARIANCE = 100.0


def log_sum_exp(values: Array) -> float:
    return float(np.logaddexp.reduce(values))


def logistic_evidence(design: Array, response: Array, draws: int) -> float:
    """By Laplace's method if there are no draws, and else by sampling from a wider normal."""
    size = design.shape[1]
    mode = np.zeros(size)
    for _ in range(8):
        fitted = 1 / (1 + np.exp(-design @ mode))
        precision = (design.T * fitted * (1 - fitted)) @ design + np.eye(size) / PRIOR_VARIANCE
        mode += np.linalg.solve(precision, design.T @ (response - fitted) - mode / PRIOR_VARIANCE)
    root = np.linalg.cholesky(np.linalg.inv(precision)) * (1.05 if draws else 1)
    half = np.random.default_rng(size).standard_normal((draws // 2, size))
    noise = np.concatenate([half, -half]) if draws else np.zeros((1, size))
    points = mode + noise @ root.T
    predictors = points @ design.T
    log_weights = (
        predictors @ response
        - np.logaddexp(0, predictors).sum(axis=1)
        + (noise**2 - points**2 / PRIOR_VARIANCE - np.log(PRIOR_VARIANCE)).sum(axis=1) / 2
    )
    return log_sum_exp(log_weights) + float(np.log(np.diag(root)).sum() - np.log(len(noise)))


def linear_evidence(design: Array, response: Array, log_prior: Callable[[Array], Array]) -> float:
    """Up to a constant, by quadrature over log sigma."""
    log_sigma = np.linspace(-3, 1, 161)
    variance = np.exp(2 * log_sigma)[:, None]
    values, vectors = np.linalg.eigh(design.T @ design)
    explained = (vectors.T @ design.T @ response) ** 2 / (values + variance / PRIOR_VARIANCE)
    return log_sum_exp(
        log_prior(log_sigma)
        - len(response) * log_sigma
        - np.log1p(values * PRIOR_VARIANCE / variance).sum(axis=1) / 2
        - (response @ response - explained.sum(axis=1)) / variance[:, 0] / 2
    )


def inclusion(covariates: Array, evidence: Callable[[Array, float], float]) -> Array:
    """`evidence` takes a design, and the probability that a first pass gave its model."""
    terms = covariates.shape[1]
    chosen = (np.arange(2**terms)[:, None] >> np.arange(terms)) & 1 == 1
    ones = np.ones(len(covariates))
    probabilities = np.zeros(len(chosen))
    for _ in range(2):
        logs = np.array(
            [
                evidence(np.column_stack([ones, covariates[:, own]]), share)
                for own, share in zip(chosen, probabilities, strict=True)
            ]
        )
        probabilities = np.exp(logs - log_sum_exp(logs))
    return np.asarray(probabilities @ chosen, dtype=np.float64)
