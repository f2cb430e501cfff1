"""The estimates, the reduction and the fit, each timed in cuelbo and in the peer."""

import importlib.util
import json
import math
import tempfile
from collections.abc import Callable

import numpy as np

from glm_problem import PRIOR_SCALE, simulate
from runner import ROOT, Outcome, Report, Runner, differences

Case = Callable[[Runner, Report], Outcome]


def entropy_noise(ours: Report, dim: int, samples: int) -> float:
    """Four standard errors of the difference from a peer that draws other noise.

    The peer averages log p and adds the exact entropy. Since log p = log weight + log q, and
    log q has variance dim / 2, that bounds its error.
    """
    own = float(ours["standard_error"])
    return 4 * math.hypot(own, own + math.sqrt(dim / 2 / samples))


def time_logistic(runner: Runner, settings: Report) -> Report:
    problem = simulate(settings["rows"], settings["features"], settings["family"], seed=0)
    arrays = problem.design, problem.response, problem.parameters
    return runner.ours("glm", settings | {"prior_scale": PRIOR_SCALE}, *arrays)


def describe_logistic(size: tuple[int, int, int], family: str, precision: str) -> Report:
    names = "rows", "features", "samples", "family", "precision"
    return dict(zip(names, (*size, family, precision), strict=True))


def logistic(size: tuple[int, int, int], family: str = "meanfield", precision: str = "f32") -> Case:
    rows, features, samples = size
    settings = describe_logistic(size, family, precision)

    def case(runner: Runner, limits: Report) -> Outcome:
        ours, peer = time_logistic(runner, settings), runner.peer("glm", settings)
        traced = time_logistic(runner, settings | {"traced": True, "repeats": 3})
        # The peer also keeps its long sums in the working precision.
        rounding = 1e-5 * abs(ours["estimate"]) if precision == "f32" else 0
        tolerances = {
            "estimate": entropy_noise(ours, features, samples) + rounding,
            # Each coordinate's noise, for one draw, is about the size of the coordinate itself.
            "gradient_norm": 10 * ours["gradient_norm"] / math.sqrt(features * samples),
        }
        rates, terms = limits[precision], rows * samples
        flops = max((rates["flops"], "FMA peak"), (rates["tensor_flops"], "tensor peak"))
        products, sigmoids = 4 * terms * features / flops[0], terms / rates["sigmoids"]
        # A GPU has other units for each, and a CPU the same ones for both.
        on_gpu = max((products, flops[1]), (sigmoids, "sigmoids"))
        return Outcome(
            ours["seconds"],
            peer["seconds"],
            on_gpu if runner.device == "cuda" else (products + sigmoids, "products and sigmoids"),
            differences(ours, peer, **tolerances) + differences(traced, peer, **tolerances),
            f"traced: {traced['seconds'] / ours['seconds']:.2f} times as long",
        )

    return case


def gaussian(runner: Runner, limits: Report) -> Outcome:
    dim, samples = 128, 65536
    settings = {"dim": dim, "samples": samples, "precision": "f32"}
    ours, peer = runner.ours("gaussian", settings), runner.peer("gaussian", settings)
    problems = differences(
        ours,
        peer,
        estimate=entropy_noise(ours, dim, samples),
        gradient_norm=30 * ours["gradient_norm"] / math.sqrt(dim * samples),
    )
    floor = dim * samples / limits["f32"]["normals"], "normals"
    return Outcome(ours["seconds"], peer["seconds"], floor, problems)


def reduction(peer_precision: str) -> Case:
    """Our log weights are always double. Both sides get the same ones, but for rounding."""
    settings: Report = {"samples": 16384, "k": 1024, "precision": peer_precision}

    def case(runner: Runner, limits: Report) -> Outcome:
        weights = np.random.default_rng(0).normal(-0.5, 1, (settings["samples"], settings["k"]))
        ours, peer = runner.ours("reduce", settings, weights), runner.peer("reduce", settings)
        whole = runner.ours("reduce", settings | {"diagnostics": True, "repeats": 5}, weights)
        return Outcome(
            ours["seconds"],
            peer["seconds"],
            (weights.nbytes / limits["bytes"], "bandwidth"),
            differences(ours, peer, estimate=1e-6, standard_error=1e-8),
            f"with the ELBO, evidence and k-hat: {whole['seconds'] * 1e3:.3g} ms",
        )

    return case


def pima_fit(runner: Runner, _limits: Report) -> Outcome:
    """Both fit a full-rank normal. Ours must be the better, and its evidence the true one."""
    ours = runner.ours("fit", {"precision": "f32"})
    if importlib.util.find_spec("numpyro") is None:
        return Outcome(ours["seconds"], note="NumPyro is not installed")
    table = (ROOT / "data/pima.csv").read_text().replace("Yes", "1").replace("No", "0")
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        file.write(table)
        file.flush()
        peer = runner.peer("fit", {"data": file.name, "response": "type", "family": "fullrank"})
    subsets = json.loads((ROOT / "data/reference_values.json").read_text())["pima_subsets"]
    truth = max(subsets["all"], key=lambda model: len(model["terms"]))["log_evidence"]
    problems = []
    if not abs(ours["log_evidence"] - truth) < 0.01:
        problems.append(f"the log evidence is {ours['log_evidence']:.4f}, not {truth:.4f}")
    if not peer["estimate"] - 0.01 < ours["estimate"] < truth:
        problems.append(f"the ELBO is {ours['estimate']:.4f}, beside {peer['estimate']:.4f}")
    note = (
        f"evidence off by {abs(ours['log_evidence'] - truth):.4f}; ELBO "
        f"{truth - ours['estimate']:.3f} below it, and the peer's {truth - peer['estimate']:.3f}"
    )
    return Outcome(ours["seconds"], peer["seconds"], None, problems, note)


def tiny(runner: Runner, _limits: Report) -> Outcome:
    settings = {"dim": 8, "samples": 1, "precision": "f32", "calls": 1000}
    return Outcome(runner.ours("gaussian", settings)["seconds"])


def two_threads(size: tuple[int, int, int]) -> Case:
    """One thread stands as the peer, and must give the same bits."""
    settings = describe_logistic(size, "meanfield", "f32")

    def case(runner: Runner, _limits: Report) -> Outcome:
        two, one = (time_logistic(runner, settings | {"threads": n}) for n in (2, 1))
        problems = differences(two, one, estimate=0, gradient_norm=0)
        return Outcome(two["seconds"], one["seconds"], None, problems)

    return case
