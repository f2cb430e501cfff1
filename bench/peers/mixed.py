"""Times mixed models beside lme4's point estimates, and as their groups grow tenfold.

It needs R with lme4, and NumPy. cuelbo's times are of the whole command; lme4's are of its fit.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BESIDE_LME4 = {
    "sleepstudy": "gaussian(Reaction ~ Days + (Days | Subject))",
    "Penicillin": "gaussian(diameter ~ 1 + (1 | plate) + (1 | sample))",
    "VerbAgg": "logistic(r2 ~ scale(Anger) + Gender + btype + situ + (1 | id) + (1 | item))",
    "InstEval": "gaussian(y ~ service + (1 | s) + (1 | d) + (1 | dept))",
}
GROWING = (
    "gaussian(y ~ x + (x | g))",
    "gaussian(y ~ x + (1 | h/g))",
    "logistic(hit ~ x + (x || g))",
    "logistic(hit ~ x + (1 | h/g))",
)


def run(program: Path, data: Path, call: str) -> tuple[float, str]:
    """The seconds, and a description of the result. It exits if that is not reliable."""
    start = time.perf_counter()
    with subprocess.Popen([program, "fit", data, call, "--json"], stdout=subprocess.PIPE) as child:
        text = child.stdout.read() if child.stdout else b""
        usage = os.wait4(child.pid, 0)[2]
    seconds = time.perf_counter() - start
    evidence = json.loads(text)["log_evidence"]
    if not evidence["reliable"]:
        sys.exit(f"the evidence of {call} is not reliable")
    figures = f"{evidence['value']:.3f} +/- {evidence['se']:.4f}"
    return seconds, f"{seconds:.2f} s, {usage.ru_maxrss / 1024:.0f} MB, {figures}"


def time_lme4(name: str, call: str, data: Path) -> float:
    """It also writes the data set to that file."""
    likelihood, formula = call[:-1].split("(", 1)
    fit = "lmer({}, d)" if likelihood == "gaussian" else "glmer({}, d, binomial)"
    script = (
        f"library(lme4); d <- {name}; write.csv(d, commandArgs(TRUE), row.names = FALSE);"
        f"cat(system.time({fit.format(formula)})[['elapsed']])"
    )
    return float(
        subprocess.check_output(["Rscript", "-e", script, data], stderr=subprocess.DEVNULL)
    )


def simulate(groups: int, data: Path) -> None:
    """Five rows to a group, and five groups to each level of h."""
    random = np.random.default_rng(groups)
    g = np.arange(5 * groups) // 5
    x = random.normal(size=len(g))
    own = random.normal(size=(3, groups))
    eta = 0.5 * x + own[0, g] + 0.7 * own[1, g] * x + 0.7 * own[2, g // 5]
    y, hit = eta + random.normal(size=len(g)), eta + random.logistic(size=len(g)) > 0
    columns = np.column_stack([y, hit, x, g, g // 5])
    np.savetxt(data, columns, "%.6g", ",", header="y,hit,x,g,h", comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/cuelbo")
    parser.add_argument("--only", default="", help="run only the calls that contain this text")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "data.csv"
        for name, call in BESIDE_LME4.items():
            if args.only in call:
                theirs = time_lme4(name, call, data)
                print(
                    f"{name}: {run(args.program, data, call)[1]}; lme4 {theirs:.2f} s", flush=True
                )
        for call in (own for own in GROWING if args.only in own):
            times = []
            for groups in (2_000, 20_000) if call.startswith("gaussian") else (200, 2_000):
                simulate(groups, data)
                seconds, text = run(args.program, data, call)
                times.append(seconds)
                print(f"{call}, {groups} groups: {text}", flush=True)
            print(f"  {times[1] / times[0]:.1f} times as long (target: 11)")


if __name__ == "__main__":
    main()
