"""The seeded logistic regression, and the q, on which cuelbo and its peers are timed."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

PRIOR_SCALE = 10.0
FAMILIES = ("meanfield", "fullrank")
PRECISIONS = ("f32", "f64")


@dataclass(frozen=True)
class Problem:
    design: Doubles
    response: Doubles
    # In cuelbo's order: means, log scales, then any entries below the diagonal, row after row.
    parameters: Doubles


def simulate(rows: int, features: int, family: str, seed: int) -> Problem:
    """Peers rebuild the problem from its seed, so the order of the draws must not change."""
    random = np.random.default_rng(seed)
    design = random.standard_normal((rows, features))
    coefficients = random.standard_normal(features) / math.sqrt(features)
    probability = 1 / (1 + np.exp(-(design @ coefficients)))
    response = (random.random(rows) < probability).astype(np.float64)

    # About the posterior's width, so that draws land where they would during a fit.
    sd = 2 / math.sqrt(rows)
    parts = [coefficients, np.full(features, math.log(sd))]
    if family == "fullrank":
        square = random.standard_normal((features, features))
        parts.append(square[np.tril_indices(features, -1)] * (0.1 * sd / math.sqrt(features)))
    return Problem(design, response, np.concatenate(parts))
