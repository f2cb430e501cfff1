"""Times a traced curve over many data sets, beside a loop of fits and the same method in JAX."""

import math
import resource
import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import cuelbo
from cuelbo import traced

Array = NDArray[np.float64]
POINTS, FITTED = 50, 300


def simulate(count: int) -> Array:
    """Each data set's x, and then its y."""
    random = np.random.default_rng(1)
    x = np.sort(random.uniform(0, 4, (count, POINTS)))
    height, rate = random.normal(3, 0.5, (count, 1)), random.lognormal(0, 0.3, (count, 1))
    return np.stack([x, height * np.exp(-rate * x) + random.normal(0, 0.2, x.shape)], axis=1)


def decay(data: Array) -> cuelbo.Model:
    model = traced.Builder("decay")
    height, rate, noise = model.real("height"), model.positive("rate"), model.positive("noise")
    model.prior(height, traced.normal(0, 5))
    model.prior(rate, traced.log_normal(0, 1))
    model.prior(noise, traced.log_normal(-1, 1))
    model.observe(data[1], traced.normal(height * traced.exp(-rate * data[0]), noise))
    return model.build()


def timed(work: Callable[[], list[cuelbo.Evidence]]) -> tuple[Array, Array, float]:
    start = time.perf_counter()
    evidences = work()
    seconds = time.perf_counter() - start
    print(
        f"{len(evidences)} in {seconds:.2f} s; {sum(not e.reliable for e in evidences)} unreliable"
    )
    return np.array([e.value for e in evidences]), np.array([e.se for e in evidences]), seconds


def require_agreement(name: str, differences: Array, errors: Array) -> None:
    scores = differences / errors
    spread = math.sqrt(np.mean(scores**2))
    print(f"beside {name}, z-scores have a root mean square of {spread:.2f}")
    if not spread < 1.3:
        sys.exit("they do not agree within their errors")


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    sets = simulate(count)
    for part in (sets[: count // 10], sets):
        values, errors, seconds = timed(
            lambda: [own.log_evidence for own in cuelbo.sweep(part, decay).models]  # noqa: B023
        )
        print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")

    some = sets[:FITTED]
    fitted, fitted_errors, looped = timed(
        lambda: [cuelbo.fit(decay(own), seed=i).log_evidence for i, own in enumerate(some)]
    )
    print(f"the sweep is {looped / len(some) * count / seconds:.1f} times as fast as a loop of fit")
    require_agreement("fit", values[:FITTED] - fitted, np.hypot(errors[:FITTED], fitted_errors))

    from jax_data_sets import evidences

    for run in ("with", "without"):
        start = time.perf_counter()
        theirs, their_errors = evidences(sets)
        print(f"JAX takes {time.perf_counter() - start:.2f} s, {run} its compilation")
    # The peer has no full fit for those that it misses.
    sharp = their_errors < 0.01
    print(f"{np.count_nonzero(~sharp)} of its errors are not under 0.01")
    require_agreement("JAX", (values - theirs)[sharp], np.hypot(errors, their_errors)[sharp])


if __name__ == "__main__":
    main()
