"""Coordinate ascent in cuelbo and in scikit-learn, with the same data, priors, k and starts.

The numbers of starts are cuelbo's defaults.
"""

import importlib.util
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cases import Case
from glm_problem import Doubles
from runner import Outcome, Report, Runner, differences

NO_PEER = "scikit-learn is not installed"


def time_ascent(runner: Runner, call: str, table: Doubles, **settings: int) -> Report:
    rows, columns = table.shape
    shape = {"call": call, "rows": rows, "columns": columns, "precision": "f64", "repeats": 2}
    return runner.ours("ascent", shape | settings, table.T)


def time_peer(make: Callable[..., Any], starts: int, data: object) -> tuple[float, list[Any]]:
    """Its starts share the cores, in processes that are already warm."""
    from joblib import Parallel, delayed

    peers = [make(random_state=seed) for seed in range(starts)]
    with Parallel(n_jobs=-1) as pool:
        pool(delayed(repr)(peer) for peer in peers)
        start = time.perf_counter()
        fits = pool(delayed(peer.fit)(data) for peer in peers)
        return time.perf_counter() - start, fits


def mixture_constant(rows: int, dim: int, k: int, mean_weight: float, degrees: float) -> float:
    """What scikit-learn leaves out of its bound: the priors' and the likelihood's normalisers.

    For a Dirichlet(1) and a Wishart of unit scale. The Wishart's power of pi cancels with q's.
    """
    wishart = sum(math.lgamma((degrees - i) / 2) + degrees / 2 * math.log(2) for i in range(dim))
    component = dim / 2 * math.log(mean_weight) - wishart
    return math.lgamma(k) + k * component - rows * dim / 2 * math.log(2 * math.pi)


def mixture(runner: Runner, _limits: Report) -> Outcome:
    """Each side stops by its own default rule, and both must end at the same bound."""
    rows, dim, k, starts, mean_weight, degrees = 20000, 8, 8, 8, 0.01, 10
    random = np.random.default_rng(0)
    means, roots = random.normal(0, 2, (k, dim)), random.normal(0, 0.4, (k, dim, dim))
    labels = random.integers(k, size=rows)
    points = means[labels] + np.einsum("nij,nj->ni", roots[labels], random.normal(size=(rows, dim)))
    zeros, ones = (f"c({', '.join(digit * dim)})" for digit in "01")
    call = (
        f"mixture(., k={k}, starts={starts}, weight_prior=1, mean_prior={zeros}, "
        f"mean_weight={mean_weight}, degrees={degrees}, covariance_prior={ones})"
    )
    ours = time_ascent(runner, call, points)
    if importlib.util.find_spec("sklearn") is None:
        return Outcome(ours["seconds"], note=NO_PEER)
    from sklearn.mixture import BayesianGaussianMixture

    make = partial(
        BayesianGaussianMixture,
        n_components=k,
        weight_concentration_prior_type="dirichlet_distribution",
        weight_concentration_prior=1,
        mean_prior=np.zeros(dim),
        mean_precision_prior=mean_weight,
        degrees_of_freedom_prior=degrees,
        covariance_prior=np.eye(dim),
        reg_covar=0,
    )
    seconds, fits = time_peer(make, starts, points)
    constant = mixture_constant(rows, dim, k, mean_weight, degrees)
    bound = max(fit.lower_bound_ for fit in fits) + constant
    return Outcome(
        ours["seconds"],
        seconds,
        None,
        differences(ours, {"estimate": bound}, estimate=0.01),
        f"ELBOs {ours['estimate']:.3f} and {bound:.3f}; "
        f"with the evidence: {ours['fit_seconds'] * 1e3:.0f} ms",
    )


def simulate_corpus(documents: int, words: int, length: int, k: int) -> Doubles:
    """Counts, without the words that no document uses."""
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.full(k, 1 / k), documents)
    counts = random.multinomial(length, shares @ random.dirichlet(np.full(words, 1 / k), k))
    return np.asarray(counts[:, counts.any(axis=0)], dtype=float)


def topics(passes: int) -> Case:
    """The peer makes a set number of passes, so our sweeps are limited to as few as will do.

    Both bounds are of every token, with all their constants. The limit doubles until ours is at
    least the peer's.
    """
    k, starts = 10, 4

    def case(runner: Runner, _limits: Report) -> Outcome:
        counts = simulate_corpus(1000, 2000, 100, k)
        call = f"topics(., k={k}, starts={starts}, topic_prior={1 / k}, word_prior={1 / k})"
        whole = time_ascent(runner, call, counts)
        if importlib.util.find_spec("sklearn") is None:
            return Outcome(whole["seconds"], note=NO_PEER)
        from scipy.sparse import csr_array
        from sklearn.decomposition import LatentDirichletAllocation

        priors = {"doc_topic_prior": 1 / k, "topic_word_prior": 1 / k}
        make = partial(LatentDirichletAllocation, k, max_iter=passes, **priors)
        seconds, fits = time_peer(make, starts, csr_array(counts))
        bound = -math.log(min(fit.bound_ for fit in fits)) * counts.sum()  # from a perplexity
        for limit in (2**power for power in range(12)):
            ours = time_ascent(runner, call, counts, max_iterations=limit)
            if ours["estimate"] >= bound or ours["estimate"] == whole["estimate"]:
                break
        bounds = f"ELBOs {ours['estimate']:.0f} and {bound:.0f}"
        return Outcome(
            ours["seconds"],
            seconds,
            None,
            [] if 0 <= ours["estimate"] - bound < 0.02 * -bound else [bounds],
            f"{bounds}, in up to {limit} sweeps; "
            f"converged: {whole['estimate']:.0f} in {whole['seconds'] * 1e3:.0f} ms",
        )

    return case
