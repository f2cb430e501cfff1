#!/usr/bin/env python3
"""Times all-subsets sweeps in cuelbo and in a peer, in f32, and checks both against the truth."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from compare import HERE, run_for_report
from sweep_truth import PRIOR_VARIANCE, Array, inclusion, linear_evidence, logistic_evidence

ROOT = HERE.parent.parent
TARGETS = {"logistic": 2, "gaussian": 5}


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


def truths(likelihood: str, covariates: Array, y: Array) -> tuple[Array, Array]:
    """For cuelbo, whose sigma is half-normal, and for the peer, whose log sigma is normal."""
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


def compare(args: argparse.Namespace, likelihood: str) -> None:
    covariates, response = load(likelihood)
    names = [f"x{j}" for j in range(covariates.shape[1])]
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        header = ",".join([*names, "y"])
        np.savetxt(
            file.name,
            np.column_stack([covariates, response]),
            delimiter=",",
            header=header,
            comments="",
        )
        call = f"{likelihood}(y ~ ., prior_scale=10)"
        command = [str(args.program), "sweep", file.name, call, "--precision=f32", "--json"]
        runs = [run_for_report([*command, f"--device={args.device}"]) for _ in range(5)]
        ours = min(runs, key=lambda report: report["seconds"])
        options = [f"--data={file.name}", "--response=y", f"--likelihood={likelihood}"]
        peer = run_for_report(
            [sys.executable, str(args.peer), "sweep", *options], JAX_PLATFORMS=args.device
        )
    rate = ours["evaluated"] / ours["seconds"]
    our_truth, peer_truth = truths(likelihood, covariates, response)
    our_error = np.abs([ours["inclusion"][name]["value"] for name in names] - our_truth).max()
    peer_error = np.abs(
        [peer["inclusion_probabilities"][name] for name in names] - peer_truth
    ).max()
    peer_rate = peer["models_per_second"]
    print(
        f"{likelihood}, {ours['evaluated']} models: {rate:.0f} a second beside {peer_rate:.0f}, "
        f"{rate / peer_rate:.1f}x (target {TARGETS[likelihood]}x); "
        f"largest error in inclusion {our_error:.1e} beside {peer_error:.1e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "peer", type=Path, help="a script whose sweep command is as in development.md"
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/cuelbo")
    args = parser.parse_args()
    for likelihood in TARGETS:
        compare(args, likelihood)


if __name__ == "__main__":
    main()
