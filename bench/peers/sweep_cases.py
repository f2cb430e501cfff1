"""All-subsets sweeps in cuelbo and in the peer, in f32, with both checked against the truth."""

import tempfile
from functools import cache

import numpy as np

from cases import Case
from runner import ROOT, Outcome, Report, Runner
from sweep_truth import PRIOR_VARIANCE, Array, inclusion, linear_evidence, logistic_evidence


def standardised(values: Array) -> Array:
    return np.asarray((values - values.mean(axis=0)) / values.std(axis=0, ddof=1))


def load(likelihood: str) -> tuple[Array, Array]:
    """US crime, or Pima with five columns of noise."""
    if likelihood == "gaussian":
        table = standardised(np.loadtxt(ROOT / "data/uscrime.csv", delimiter=",", skiprows=1))
        return table[:, :-1], table[:, -1]
    cells = np.loadtxt(ROOT / "data/pima.csv", delimiter=",", skiprows=1, dtype=str)
    noise = np.random.default_rng(0).standard_normal((len(cells), 5))
    covariates = np.column_stack([cells[:, :-1].astype(float), noise])
    return standardised(covariates), (cells[:, -1] == "Yes").astype(float)


@cache
def truths(likelihood: str) -> tuple[Array, Array]:
    """For cuelbo, whose sigma is half-normal, and for the peer, whose log sigma is normal."""
    covariates, y = load(likelihood)
    if likelihood == "logistic":
        both = inclusion(
            covariates, lambda x, share: logistic_evidence(x, y, 2 * int(1e5 * share**0.75))
        )
        return both, both

    def half_normal(t: Array) -> Array:
        return t - np.exp(2 * t) / (2 * PRIOR_VARIANCE)

    def normal(t: Array) -> Array:
        return -(t**2) / (2 * PRIOR_VARIANCE)

    return (
        inclusion(covariates, lambda x, _: linear_evidence(x, y, half_normal)),
        inclusion(covariates, lambda x, _: linear_evidence(x, y, normal)),
    )


def sweep(likelihood: str) -> Case:
    def case(runner: Runner, _limits: Report) -> Outcome:
        table = np.column_stack(load(likelihood))
        names = [f"x{j}" for j in range(table.shape[1] - 1)]
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            np.savetxt(file.name, table, delimiter=",", header=",".join([*names, "y"]), comments="")
            call = f"{likelihood}(y ~ ., prior_scale=10)"
            options = "--precision=f32", "--json", f"--device={runner.device}"
            runs = [runner.program("cuelbo", "sweep", file.name, call, *options) for _ in range(4)]
            ours = min(runs, key=lambda report: report["seconds"])
            settings = {"data": file.name, "response": "y", "likelihood": likelihood, "repeats": 4}
            peer = runner.peer("sweep", settings)
        our_truth, peer_truth = truths(likelihood)
        error = np.abs([ours["inclusion"][name]["value"] for name in names] - our_truth).max()
        peer_error = np.abs(
            [peer["inclusion_probabilities"][name] for name in names] - peer_truth
        ).max()
        errors = f"inclusion off by {error:.0e}, and the peer's by {peer_error:.0e}"
        return Outcome(
            ours["seconds"],
            peer["seconds"],
            None,
            [] if error < 0.002 and peer_error < 0.02 else [errors],
            f"{ours['evaluated'] / ours['seconds']:,.0f} models a second; {errors}",
        )

    return case
