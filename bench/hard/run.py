#!/usr/bin/env python3
"""Fits hard problems with known answers, and fails if a wrong evidence is called reliable.

A reliable evidence is "WRONG" if it is off by more than 4 SE + 0.02 nat. Otherwise it is "right"
within 0.1 nat, and "loose" beyond that.
"""

import argparse
import itertools
import json
import sys
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import cuelbo

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from hard import hierarchies, modes, shapes
from hard.problem import Grid

PROBLEMS = hierarchies.PROBLEMS | modes.PROBLEMS | shapes.PROBLEMS
TRUTHS = Path(__file__).with_name("truths.json")
TRUTH_TOLERANCE = 0.005
METHODS = ("importance", "modes", "structured", "annealing")
BUDGETS = (10**5, 10**6, 10**7)


def store_truths(names: list[str]) -> int:
    """Stores the finer of two grids' answers, unless they disagree."""
    truths = json.loads(TRUTHS.read_text())
    failed = False
    for name in names:
        truth = PROBLEMS[name]().truth
        coarse, fine = truth(Grid(effort=1)), truth(Grid(effort=1.3))
        print(f"{name:19} {fine:14.4f}  grids differ by {abs(fine - coarse):.0e}", flush=True)
        if abs(fine - coarse) <= TRUTH_TOLERANCE:
            truths[name] = round(fine, 4)
        else:
            failed = True
    TRUTHS.write_text(json.dumps(truths, indent=2) + "\n")
    return int(failed)


def verdict_of(evidence: cuelbo.Evidence, error: float) -> str:
    if not evidence.reliable:
        return "unreliable"
    if abs(error) <= 4 * evidence.se + 0.02:
        return "right" if abs(error) <= 0.1 else "loose"
    return "WRONG"


def measure(model: cuelbo.Model, truth: float, options: dict[str, Any]) -> tuple[str, str]:
    """One fit's verdict, and the rest of its row."""
    start = time.perf_counter()
    try:
        evidence = cuelbo.fit(model, **options).log_evidence
    except cuelbo.InputError as refusal:
        return "not applicable" if "method" in options else "refused", str(refusal)
    except cuelbo.Error as failure:
        return "failed", str(failure)
    seconds, error = time.perf_counter() - start, evidence.value - truth
    figures = f"{error:+10.3f} {evidence.se:7.3f} {seconds:8.2f}  {evidence.method}"
    return verdict_of(evidence, error), figures


def run_fits(names: list[str], settings: list[dict[str, Any]], seeds: int, device: str) -> int:
    warnings.simplefilter("ignore", cuelbo.DoubtWarning)
    truths = json.loads(TRUTHS.read_text())
    verdicts: Counter[str] = Counter()
    row = "{:19} {:19} {:>4}  {:14} {}".format
    print(row("Problem", "Options", "Seed", "Verdict", "     Error      SE  Seconds  Method"))
    for name in names:
        model = PROBLEMS[name]().model()
        for setting, seed in itertools.product(settings, range(seeds)):
            verdict, rest = measure(model, truths[name], setting | {"seed": seed, "device": device})
            verdicts[verdict] += 1
            label = " ".join(map(str, setting.values())) or "defaults"
            print(row(name, label, seed, verdict, rest), flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return int("WRONG" in verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Problems: " + ", ".join(PROBLEMS))
    parser.add_argument("names", nargs="*", metavar="NAME", help="the problems; all by default")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to fit with")
    parser.add_argument("--device", default="cpu")
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--method", choices=METHODS, help="force one method")
    task.add_argument("--methods", action="store_true", help="force each, at several budgets")
    task.add_argument("--truth", action="store_true", help="compute truths.json again")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in PROBLEMS]:
        parser.error(f"there is no problem called {unknown[0]}; --help lists them")
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")
    names = args.names or list(PROBLEMS)
    if args.truth:
        return store_truths(names)
    settings: list[dict[str, Any]] = [{"method": args.method} if args.method else {}]
    if args.methods:
        settings = [{"method": m, "max_evaluations": b} for m in METHODS for b in BUDGETS]
    return run_fits(names, settings, args.seeds, args.device)


if __name__ == "__main__":
    sys.exit(main())
