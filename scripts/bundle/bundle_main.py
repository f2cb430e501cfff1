"""Tests and times a bundle on a GPU. Exits with status 1 if any step fails.

On a device that nvidia-smi does not list, such as a simulator's, it is a rehearsal.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bundle_plan import PARTS, Machine, has_targets
from bundle_steps import Outcome, Step, run_step

REHEARSAL_SCALE = 20


def unpack(bundle: Path) -> None:
    if not (bundle / "unpacked").exists():
        archive = bundle / "programs.tar.xz"
        subprocess.run(
            [sys.executable, "-Wignore", "-m", "tarfile", "--extract", archive, bundle], check=True
        )
        (bundle / "unpacked").touch()
    # NVRTC is too large to carry, so it comes from this machine's toolkit or from pip's packages.
    toolkit = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]
    packages = Path(sysconfig.get_path("purelib"))
    for found in (
        toolkit.glob("lib*/libnvrtc*.so.*"),
        packages.glob("nvidia/*/lib/libnvrtc*.so.*"),
    ):
        for library in found:
            if not (link := bundle / "lib" / library.name).exists():
                link.unlink(missing_ok=True)
                link.symlink_to(library)


def look_around(bundle: Path) -> tuple[Machine, str]:
    """The machine, and a description of its GPU."""

    def output_of(*command: str | Path) -> str:
        outcome = run_step(Step("", 15, command), 1, time.monotonic() + 15)
        return outcome.output if outcome.verdict == "passed" else ""

    cards = output_of("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines()
    listed = json.loads(output_of(bundle / "bin/cuelbo", "devices", "--json") or "{}")
    usable = [own["name"] for own in listed.get("devices", [])[1:] if own["usable"]]
    # A card that cuelbo cannot use is no rehearsal: its steps must fail, and say why.
    # A MIG slice has its card's name, and more.
    if cards and all(name.startswith(tuple(cards)) for name in usable):
        machine = Machine(bundle, untimed="", no_cuda="", has_targets=has_targets(usable))
        return machine, ", ".join(sorted(set(cards)))
    untimed = "the GPU is simulated" if usable else "no GPU"
    machine = Machine(bundle, untimed, no_cuda="" if usable else untimed)
    return machine, f"{untimed}; this is a rehearsal, and nothing here measures a GPU"


def summary(outcome: Outcome) -> str:
    return f"{outcome.verdict:8} {outcome.step.name:36} {outcome.note}"


def write_results(path: Path, heading: str, outcomes: list[Outcome]) -> None:
    details = (
        f"\n===== {own.step.name}\n$ {' '.join(map(str, own.step.command))}\n{own.output}"
        for own in outcomes
        if own.output
    )
    path.write_text("\n".join([heading, *map(summary, outcomes), *details]))


def main() -> int:
    names = [part.name for part in PARTS]
    budgets = ", ".join(f"{part.name} {part.seconds}" for part in PARTS)
    parser = argparse.ArgumentParser(prog="run", description=__doc__, epilog=f"Seconds: {budgets}.")
    parser.add_argument("bundle", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("results", type=Path, nargs="?", help="default: results.txt in the bundle")
    parser.add_argument("--only", action="append", choices=names, help="a part to run; repeatable")
    parser.add_argument("--time-scale", type=float, help="multiplies every time limit")
    args = parser.parse_intermixed_args()
    bundle, results = args.bundle, args.results or args.bundle / "results.txt"
    start = time.monotonic()
    results.write_text("")
    unpack(bundle)
    os.environ.update(
        CUELBO_DATA_DIR=str(bundle / "source/data"),
        CUELBO_PROGRAM=str(bundle / "bin/cuelbo"),
        CUELBO_REQUIRE_GPU="1",
        PYTHONDONTWRITEBYTECODE="1",
        PYTHONPATH=os.pathsep.join(filter(None, [str(bundle), os.environ.get("PYTHONPATH")])),
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
    )
    machine, gpu = look_around(bundle)
    if machine.untimed:
        os.environ["CUELBO_SMALL_TESTS"] = "1"
    scale = args.time_scale or (REHEARSAL_SCALE if machine.untimed else 1)
    about = f"GPU: {gpu}\n{(bundle / 'cuelbo-bundle.txt').read_text()}"
    print(about, flush=True)

    outcomes: list[Outcome] = []
    chosen = [part for part in PARTS if part.name in (args.only or names)]
    # Starting up comes out of the first part's time, which also gets that of the parts left out.
    deadline = start + scale * sum(part.seconds for part in PARTS if part not in chosen)
    for part in chosen:
        deadline += part.seconds * scale
        steps = part.steps(machine)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0)) if part.side_by_side else 1) as pool:
            for outcome in pool.map(run_step, steps, [scale] * len(steps), [deadline] * len(steps)):
                outcomes.append(outcome)
                print(summary(outcome), flush=True)
                # After every step, so that an interrupted run still leaves what it found.
                write_results(results, f"cuelbo GPU bundle: DID NOT FINISH\n{about}", outcomes)
    verdicts = [outcome.verdict for outcome in outcomes]
    totals = ", ".join(
        f"{verdicts.count(own)} {own.lower()}" for own in ("passed", "FAILED", "skipped")
    )
    totals += f", in {time.monotonic() - start:.0f} s"
    write_results(results, f"cuelbo GPU bundle: {totals}\n{about}", outcomes)
    print(f"{totals}. The results are in {results}")
    return int("FAILED" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
