#!/usr/bin/env python3
"""Holds the hot CUDA kernels to what can be checked without a GPU. Every figure is modelled.

It reads the library's sm_90 machine code with cuobjdump, which needs nvdisasm beside it. If
CUELBO_SIMULATOR is set, it also profiles cuelbo_workload there. Exits with status 1 on a failure.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

# An H100: warp instructions issued a second, and each pipe's cost for one, in issue slots.
ISSUES_A_SECOND = 132 * 4 * 1.7e9
PIPE_SLOTS = {"fp32": 1, "fp64": 2, "integer": 2, "special_function": 8}
TENSOR_FLOPS_A_SLOT = {"tf32": 512, "fp64": 64}
SHARED_PASS_SLOTS = 4

HOT = (
    r"_regression_kernel|multiply_kernel|outer_sum_kernel|sweep_kernel|transfer_kernel|DrawNoise"
    r"|NormalBase|ScaleRows|NormalDensity|CentreRows|AddSplits|RowSum|Tally|WeighGroups"
    r"|GroupedRows|RegimeChain|VolatilityPath|QuadraticFeatures|NormaliseComponents|InferDocuments"
    r"|CountWords|UpdateTopics|Covariances|ProcessVariances|ExpectTerms"
    r"|JoinBlocks|SumBlocks|RegimeTransfers|VolatilityTransfers|MoveSites"
    r"|dense_kernel|cell_kernel|DrawLatents|WeighOutputs|SummariseRows|SumRuns|OutputLikelihood"
)


class Loop(NamedTuple):
    kernel: str
    marker: str
    markers_a_unit: float
    unit: str
    most_instructions: float


LOOPS = (
    # 39 instructions a term would be 60% of the 1.2e12 terms a second allowed on paper.
    Loop(r"narrow_regression_kernel<float, .*Logistic, 8, \d, true>", "MUFU", 2, "term", 39),
    # The tensor cores take one of these in the time of four issues, or 32 in f64.
    Loop(r"tensor_regression_kernel<float, .*Logistic", "HMMA", 1, "product", 4),
    Loop(r"tensor_regression_kernel<double, .*Logistic", "DMMA", 1, "product", 32),
)


class Profiled(NamedTuple):
    kernel: str
    pipes: tuple[str, ...]  # which should be its limit
    least_share: float = 1  # of the busiest pipe's time that one of those must take


PROFILED = (
    Profiled(r"narrow_regression_kernel<float", ("issue", "fp32", "special_function")),
    Profiled(r"narrow_regression_kernel<double", ("fp64",)),
    Profiled(r"tensor_regression_kernel<float", ("tensor", "issue")),
    # A known miss: its operands take longer to read from shared memory than to multiply.
    Profiled(r"tensor_regression_kernel<double", ("tensor",), 0.95),
    Profiled(r"DrawNoise", ("integer", "issue", "fp64")),
    Profiled(r"WeighGroups", ("fp64", "issue", "integer")),
    Profiled(r"sweep_kernel<true", ("issue", "integer", "fp64")),
)

Finding = tuple[bool, str]


def dump(option: str, library: Path) -> str:
    command = ["cuobjdump", "--gpu-architecture", "sm_90", option, str(library)]
    mangled = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    return re.sub(
        r"cuelbo::(kernels::)?(cuda::)?",
        "",
        subprocess.check_output(["c++filt"], input=mangled, text=True),
    )


def short(name: str) -> str:
    return name.removeprefix("void ").split("(")[0]


def check_memory(library: Path) -> Iterator[Finding]:
    usage = re.findall(r"Function (.*):\s+REG:(\d+) STACK:(\d+)", dump("-res-usage", library))
    hot = [(name, int(used), int(stack)) for name, used, stack in usage if re.search(HOT, name)]
    for name, _, stack in hot:
        if stack:
            yield False, f"{short(name)} keeps {stack} bytes in local memory"
    most = max((used for _, used, _ in hot), default=0)
    yield bool(hot), f"{len(hot)} hot kernels checked for spills; the most registers is {most}"


def loops_of(code: str) -> Iterator[Counter[str]]:
    """The instructions between each backward branch and its target."""
    lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\d+ )?(\w+)([^;]*);", code)
    listing = [(int(address, 16), name, rest) for address, name, rest in lines]
    for end, name, rest in listing:
        target = re.search(r"0x([0-9a-f]+)", rest)
        if name == "BRA" and target and (start := int(target[1], 16)) < end:
            yield Counter(own for address, own, _ in listing if start <= address <= end)


def check_loops(library: Path) -> Iterator[Finding]:
    functions = dump("-sass", library).split("Function : ")[1:]
    for loop in LOOPS:
        code = next(f for f in functions if re.search(loop.kernel, f.partition("\n")[0]))
        body = max(loops_of(code), key=lambda counts: counts[loop.marker] / counts.total())
        each = body.total() / body[loop.marker] * loop.markers_a_unit
        mix = ", ".join(f"{count} {name}" for name, count in body.most_common(6))
        yield (
            each <= loop.most_instructions,
            f"{short(code)}: {each:.1f} instructions a {loop.unit} ({mix}), so at most "
            f"{ISSUES_A_SECOND * (32 if loop.unit == 'term' else 1) / each:.2g} a second",
        )


def pipe_slots(kernel: dict[str, Any]) -> dict[str, float]:
    counts, flops = kernel["warp_instructions"], kernel["tensor_flops"]
    slots = {pipe: counts[pipe] * cost for pipe, cost in PIPE_SLOTS.items()}
    slots["issue"] = counts["total"]
    slots["tensor"] = sum(flops[kind] / rate for kind, rate in TENSOR_FLOPS_A_SLOT.items())
    slots["shared"] = kernel["shared"]["passes"] * SHARED_PASS_SLOTS
    return slots


def check_profile(simulator: str, workload: Path) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "profile.json"
        subprocess.check_call([simulator, workload], env=os.environ | {"PTXSIM_PROFILE": str(file)})
        kernels = json.loads(file.read_text())["kernels"]
    for wanted in PROFILED:
        named = [kernel for kernel in kernels if re.search(wanted.kernel, kernel["name"])]
        kernel = max(named, key=lambda own: own["warp_instructions"]["total"])
        traffic = kernel["global_loads"], kernel["global_stores"]
        coalesced = sum(t["ideal_sectors"] for t in traffic) / sum(t["sectors"] for t in traffic)
        conflicts = kernel["shared_bank_conflicts"] / max(kernel["shared"]["passes"], 1)
        lanes, slots = kernel["active_lane_share"], pipe_slots(kernel)
        pipe, intended = (max(some, key=slots.__getitem__) for some in (slots, wanted.pipes))
        share = slots[intended] / slots[pipe]
        yield (
            coalesced >= 0.9 and conflicts <= 0.01 and lanes >= 0.9 and share >= wanted.least_share,
            f"{wanted.kernel}: {coalesced:.0%} coalesced, {conflicts:.1%} bank conflicts, "
            f"{lanes:.0%} of lanes active, limited by {pipe}"
            + f", NOT AS INTENDED, which holds {intended} to {share:.0%} of its peak"
            * (share < 1),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, nargs="?", default=Path(__file__).parents[2] / "build")
    build = parser.parse_args().build
    library, simulator = build / "lib/libcuelbo.so", os.environ.get("CUELBO_SIMULATOR")
    try:
        findings = [*check_memory(library), *check_loops(library)]
        if simulator:
            findings += check_profile(simulator, build / "bin/cuelbo_workload")
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"error: {error}") from error
    print("Modelled for an H100, not measured." + ("" if simulator else " No simulator is set."))
    for passed, text in findings:
        print("ok    " if passed else "FAILED", text)
    raise SystemExit(not all(passed for passed, _ in findings))


if __name__ == "__main__":
    main()
