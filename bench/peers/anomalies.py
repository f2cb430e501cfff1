#!/usr/bin/env python3
"""Withholds each digit in turn, and asks three methods to find it among new images.

Each trains on three quarters of the images, less that digit, and scores the other quarter. It
prints the areas under the ROC curves, and fails unless the default autoencoder beats both peers.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from glm_problem import Doubles
from runner import ROOT, Runner


def autoencoder(runner: Runner, call: str, seen: Doubles, fresh: Doubles) -> Doubles:
    header = ",".join(f"p{j}" for j in range(seen.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{name}" for name in ("seen.csv", "fresh.csv", "fit.json")]
        for path, rows in zip(paths, (seen, fresh), strict=False):
            np.savetxt(path, rows, fmt="%d", delimiter=",", header=header, comments="")
        runner.command("fit", paths[0], call, "--save", paths[2])
        return np.array(runner.command("score", paths[1], "--q", paths[2])["scores"], float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin", metavar="DIR")
    args = parser.parse_args()
    runner = Runner(args.programs, Path(), args.device, None, 1)
    table = np.loadtxt(ROOT / "data/digits.csv", delimiter=",", skiprows=1)
    images, labels = table[:, :-1], table[:, -1]
    is_fresh = np.arange(len(table)) % 4 == 0
    fresh = images[is_fresh]

    areas: dict[str, list[float]] = {}
    for digit in range(10):
        seen = images[~is_fresh & (labels != digit)]
        pca = PCA(16).fit(seen)
        errors = pca.inverse_transform(pca.transform(fresh)) - fresh
        calls = "vae(.)", "vae(., latent=4)", "vae(., output=gaussian, noise=shared)"
        scores = {f"`{call}`": autoencoder(runner, call, seen, fresh) for call in calls} | {
            "PCA, 16 components": (errors**2).sum(1),
            "Isolation forest": -IsolationForest(random_state=0).fit(seen).score_samples(fresh),
        }
        for name, score in scores.items():
            areas.setdefault(name, []).append(roc_auc_score(labels[is_fresh] == digit, score))

    print(f"| Method | Mean | {' | '.join(map(str, range(10)))} |\n|{'---|' * 12}")
    for name, row in areas.items():
        print(f"| {name} | {np.mean(row):.3f} | {' | '.join(f'{area:.2f}' for area in row)} |")
    ours, *_, pca_mean, forest_mean = (np.mean(row) for row in areas.values())
    if not ours > max(pca_mean, forest_mean):
        raise SystemExit("error: the default autoencoder does not beat both peers")


if __name__ == "__main__":
    main()
