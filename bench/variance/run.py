#!/usr/bin/env python3
"""Runs the variance suite, and writes variance.csv, variance.json and variance.png to a folder."""

import argparse
import csv
import json
import subprocess
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

Row = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = {
    "reparam": "#000000",
    "stl": "#0072b2",
    "dreg": "#0072b2",
    "score": "#d55e00",
    "rloo": "#e69f00",
    "vimco": "#e69f00",
    "linearised": "#009e73",
    "local": "#cc79a7",
    "gumbel": "#56b4e9",
}
LINES = {"iid": "-", "antithetic": ":", "rqmc": "--"}
PANELS = (
    ("dim", "Dimension", "variance", "ELBO, 256 draws, at the optimum"),
    ("distance", "Distance from the optimum, in sds", "variance", "ELBO, 256 draws, 4 dimensions"),
    ("samples", "Draws", "variance", "ELBO, at the optimum, 4 dimensions"),
    ("k", "K", "snr", "Importance-weighted, 8 groups, 0.3 sd away"),
    ("spins", "Binary unknowns", "variance", "Discrete ELBO, 256 draws"),
    ("discrete_k", "K", "variance", "Discrete, importance-weighted, 8 groups"),
)
COLUMNS = {"spins": "dim", "discrete_k": "k"}  # where an axis is not named for its column
PATH_GRADIENTS = ("stl", "dreg", "linearised", "local")
MOST_PATH_COST = 1.25


def draw_panel(axes: Axes, rows: list[Row], x: str, y: str) -> None:
    for gradient, sampling in dict.fromkeys((row["gradient"], row["sampling"]) for row in rows):
        line = [row for row in rows if (row["gradient"], row["sampling"]) == (gradient, sampling)]
        xs = [row[x] for row in line]
        colour = COLOURS[gradient]
        label = gradient if sampling == "iid" else f"{gradient}, {sampling}"
        label += " (biased)" * line[0]["biased"]
        axes.loglog(xs, [row[y] for row in line], f".{LINES[sampling]}", color=colour, label=label)
        if y == "variance":
            low, high = ([row[key] for row in line] for key in ("variance_low", "variance_high"))
            axes.fill_between(xs, low, high, color=colour, alpha=0.15, linewidth=0)
    ticks = sorted({row[x] for row in rows})
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xticks([], minor=True)
    axes.set_ylabel("Gradient variance" if y == "variance" else "Signal-to-noise ratio")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")


def draw(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(11, 10), layout="constrained")
    for place, (x, label, y, title) in enumerate(PANELS, 1):
        axes = figure.add_subplot(3, 2, place, xlabel=label, title=title)
        # Enumeration has no variance to show.
        shown = [row for row in rows if row["axis"] == x and row["gradient"] != "exact"]
        draw_panel(axes, shown, COLUMNS.get(x, x), y)
    figure.savefig(path, dpi=90, metadata={"Software": None})


def print_pima(rows: list[Row]) -> None:
    pima = [row for row in rows if row["axis"] == "pima"]
    print("On Pima, against reparam with iid draws at the same K:")
    print(f"{'K':>4}  {'Gradient':<12}{'Sampling':<12}{'Variance falls':>15}{'Time':>8}")
    for row in pima:
        plain = next(other for other in pima if other["k"] == row["k"])
        time = row["seconds"] / plain["seconds"]
        targeted = row["gradient"] in PATH_GRADIENTS and row["sampling"] == "iid"
        verdict = f"  {MOST_PATH_COST}x {'met' if time <= MOST_PATH_COST else 'MISSED'}"
        print(
            f"{row['k']:>4}  {row['gradient']:<12}{row['sampling']:<12}"
            f"{plain['variance'] / row['variance']:>14.3g}x{time:>7.2f}x{verdict * targeted}"
        )


def print_discrete(rows: list[Row]) -> None:
    print("\nOn a chain of 8 binary unknowns, with the bias that noise alone would show:")
    print(f"{'K':>4}  {'Gradient':<12}{'Variance':>10}{'Bias':>10}{'Noise':>10}{'Time, us':>10}")
    for row in rows:
        if row["axis"] in COLUMNS and row["dim"] == 8:
            figures = row["variance"], row["bias"], row["bias_noise"], row["seconds"] * 1e6
            cells = "".join(f"{figure:>10.3g}" for figure in figures)
            print(f"{row['k']:>4}  {row['gradient']:<12}{cells}{'  biased' * row['biased']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/cuelbo_variance_suite")
    args = parser.parse_args()
    try:
        args.folder.mkdir(parents=True, exist_ok=True)
        text = subprocess.check_output([args.program.resolve(), args.device], text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"error: {error}") from error
    rows: list[Row] = json.loads(text)
    (args.folder / "variance.json").write_text(text)
    with (args.folder / "variance.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    draw(rows, args.folder / "variance.png")
    print_pima(rows)
    print_discrete(rows)


if __name__ == "__main__":
    main()
