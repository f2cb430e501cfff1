#!/usr/bin/env python3
"""Times the logistic ELBO with its gradient in cuelbo and in JAX, in turn, on the same problems.

Exits with status 1 if their answers differ. A missed speed target is reported but is no failure,
since it depends on the machine and on what else it is doing.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from glm_problem import FAMILIES, PRECISIONS, PRIOR_SCALE, simulate

Report = dict[str, Any]

HERE = Path(__file__).resolve().parent


class Size(NamedTuple):
    rows: int
    features: int
    samples: int


# Speed-ups to reach on the CPU, with a mean-field q in f32.
TARGETS = {Size(532, 8, 16384): 3.0, Size(10000, 32, 1024): 1.5, Size(100000, 128, 256): 1.0}


def run_for_report(command: list[str], **variables: str) -> Report:
    try:
        output = subprocess.check_output(command, env=os.environ | variables, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"error: {error}") from error
    report: Report = json.loads(output)
    return report


def shared_settings(args: argparse.Namespace, size: Size) -> Report:
    names = ("family", "precision", "repeats", "seed")
    return size._asdict() | {name: getattr(args, name) for name in names}


def time_cuelbo(args: argparse.Namespace, size: Size, *, traced: bool = False) -> Report:
    problem = simulate(size.rows, size.features, args.family, args.seed)
    settings = shared_settings(args, size) | {"device": args.device, "prior_scale": PRIOR_SCALE}
    settings["traced"] = traced
    with tempfile.NamedTemporaryFile(prefix="cuelbo-glm-") as file:
        file.write(json.dumps(settings).encode() + b"\n")
        for array in (problem.design, problem.response, problem.parameters):
            file.write(array.tobytes())
        file.flush()
        return run_for_report([str(args.program.resolve()), file.name])


def time_peer(args: argparse.Namespace, size: Size) -> Report:
    options = [f"--{name}={value}" for name, value in shared_settings(args, size).items()]
    return run_for_report(
        [sys.executable, str(args.peer), "glm", *options],
        # Naming the platform makes JAX fail, not fall back to the CPU, when it has no GPU.
        JAX_PLATFORMS=args.device,
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
    )


def disagreements(ours: Report, peer: Report, size: Size, precision: str) -> list[str]:
    """The two draw different noise, so they can agree only within Monte Carlo error."""
    # The peer averages log p and adds the exact entropy. Since log p = log weight + log q, and
    # log q has variance features / 2, this bounds its standard error.
    peer_error = ours["standard_error"] + math.sqrt(size.features / 2 / size.samples)
    # The peer also keeps its long sums in the working precision.
    rounding = 1e-5 * abs(ours["estimate"]) if precision == "f32" else 0
    tolerances = {
        "estimate": 4 * math.hypot(ours["standard_error"], peer_error) + rounding,
        # Each coordinate's noise, for one draw, is about the size of the coordinate itself.
        "gradient_norm": 10 * ours["gradient_norm"] / math.sqrt(size.features * size.samples),
    }
    return [
        f"{key} is {ours[key]:.4f} in cuelbo and {peer[key]:.4f} in JAX (tolerance {tolerance:.4f})"
        for key, tolerance in tolerances.items()
        if not abs(ours[key] - peer[key]) <= tolerance  # so that NaN disagrees
    ]


def compare(args: argparse.Namespace, size: Size) -> Report:
    ours, peer = time_cuelbo(args, size), time_peer(args, size)
    traced = time_cuelbo(args, size, traced=True)
    targeted = (args.device, args.family, args.precision) == ("cpu", "meanfield", "f32")
    return shared_settings(args, size) | {
        "cuelbo": ours,
        "traced": traced,
        "peer": peer,
        "ratio": peer["seconds"] / ours["seconds"],
        "target": TARGETS[size] if targeted else None,
        "disagreements": [
            problem
            for own in (ours, traced)
            for problem in disagreements(own, peer, size, args.precision)
        ],
    }


def table_row(result: Report) -> dict[str, str]:
    ours, peer, target = result["cuelbo"], result["peer"], result["target"]
    verdict = "-"
    if target is not None:
        verdict = f"{target:g}x {'met' if result['ratio'] >= target else 'MISSED'}"
    return {
        "Rows": str(result["rows"]),
        "Features": str(result["features"]),
        "Draws": str(result["samples"]),
        "cuelbo ms": f"{ours['seconds'] * 1e3:.3f}",
        "JAX ms": f"{peer['seconds'] * 1e3:.3f}",
        "Ratio": f"{result['ratio']:.2f}x",
        "Target": verdict,
        "Traced ms": f"{result['traced']['seconds'] * 1e3:.3f}",
        "cuelbo ELBO": f"{ours['estimate']:.2f}",
        "JAX ELBO": f"{peer['estimate']:.2f}",
        "Agree": "NO" if result["disagreements"] else "yes",
    }


def print_table(args: argparse.Namespace, results: list[Report]) -> None:
    ours, peer = results[0]["cuelbo"], results[0]["peer"]
    print(f"Logistic ELBO with gradient, {args.family}, {args.precision}, best of {args.repeats}")
    print(f"cuelbo on {ours['device']}; JAX {peer['jax']} ({args.peer.name}) on {peer['device']}\n")
    rows = [table_row(result) for result in results]
    rows.insert(0, {heading: heading for heading in rows[0]})
    widths = {heading: max(len(row[heading]) for row in rows) for heading in rows[0]}
    for row in rows:
        print("  ".join(cell.rjust(widths[heading]) for heading, cell in row.items()))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--family", choices=FAMILIES, default="meanfield")
    parser.add_argument("--precision", choices=PRECISIONS, default="f32")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--program",
        type=Path,
        default=HERE.parent.parent / "build/bin/cuelbo_time_glm",
        help="the built cuelbo_time_glm (default: %(default)s)",
    )
    parser.add_argument(
        "--peer",
        type=Path,
        default=HERE / "jax_glm.py",
        help="another script with the command line, data and output of jax_glm.py",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    args = parser.parse_args()
    if args.repeats < 1 or args.seed < 0:
        parser.error("--repeats must be at least 1, and --seed at least 0")
    return args


def main() -> None:
    args = parse_arguments()
    results = [compare(args, size) for size in TARGETS]
    print_table(args, results)
    if args.json:
        args.json.write_text(json.dumps(results, indent=2) + "\n")
    problems = [
        f"error: at {result['rows']} rows, {problem}"
        for result in results
        for problem in result["disagreements"]
    ]
    if problems:
        raise SystemExit("\n".join(problems))


if __name__ == "__main__":
    main()
