"""What a bundle does on a GPU machine, with the most valuable parts first."""

import importlib.machinery
import importlib.util
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bundle_steps import Step

PIMA = "logistic(type ~ npreg + glu + bmi + ped{}, prior_scale=10)"
TESTS_RAN = r"PASSED  \] [1-9]|SKIPPED \] [1-9]"
TESTS_IN_GROUP = 6
SANITIZED = {
    "estimates": "*Conformance*cuda*:On/Splits.*",
    "sweeps": "*SweepOn*Likelihood*cuda*:DataSets_cuda.OneKernel*",
    "latent": "On/Latent.*cuda_f64",
    "neural": "*NeuralKernels*cuda*",
}


@dataclass(frozen=True)
class Machine:
    bundle: Path
    # Why nothing can be timed, if so. Steps that have a small form then rehearse it.
    untimed: str
    no_cuda: str
    has_targets: bool = False

    def program(self, name: str) -> str:
        return str(self.bundle / "bin" / name)

    def source(self, name: str) -> str:
        return str(self.bundle / "source" / name)


@dataclass(frozen=True)
class Part:
    name: str
    seconds: int  # Time that a part leaves over goes to the later ones.
    steps: Callable[[Machine], list[Step]]
    side_by_side: bool = False


def has_targets(cards: list[str]) -> bool:
    """The targets are for a whole H100, or its like with more memory. The first card is timed."""
    return any(re.search(r"H[12]00", card) and "MIG" not in card for card in cards[:1])


def lacking(*modules: str) -> str:
    absent = [name for name in modules if importlib.util.find_spec(name) is None]
    return f"{sys.executable} lacks {', '.join(absent)}" if absent else ""


def first_contact(m: Machine) -> list[Step]:
    cuelbo, cuda = m.program("cuelbo"), ("--device", "cuda")
    compare = [cuelbo, "compare", m.source("data/pima.csv"), PIMA.format(""), PIMA.format(" + age")]
    traced = [cuelbo, "fit", m.source("data/two_outcomes.csv"), "discrete(joint ~ z)"]
    return [
        Step("devices", 8, [cuelbo, "devices"], "^cpu"),
        Step("driver", 4, ["nvidia-smi"], obstacle=m.untimed),
        Step("Pima", 10, [*compare, *cuda], r"-257\.23.*-259\.86.*on the GPU", m.no_cuda),
        Step("NVRTC", 8, [*traced, *cuda], r"-0\.916.*on the GPU", m.no_cuda),
    ]


def tests(m: Machine) -> list[Step]:
    """A process for each few tests, since an error can stick to its context and fail the rest."""
    program = m.program("cuelbo_tests")
    listed = subprocess.check_output([program, "--gtest_list_tests", "--gtest_filter=*cuda*"])
    steps = []
    for suite, lines in re.findall(r"^(\S+\.).*\n((?:  .*\n)+)", listed.decode(), flags=re.M):
        names = [suite + line.split()[0] for line in lines.splitlines()]
        for first in range(0, len(names), TESTS_IN_GROUP):
            chosen = "--gtest_filter=" + ":".join(names[first : first + TESTS_IN_GROUP])
            label = f"{suite}{first // TESTS_IN_GROUP + 1}"
            steps.append(Step(label, 45, [program, chosen], TESTS_RAN, m.no_cuda))
    return steps


def python(m: Machine) -> list[Step]:
    built = next((m.bundle / "cuelbo").glob("_core.*"))
    suits = built.name.removeprefix("_core") in importlib.machinery.EXTENSION_SUFFIXES
    obstacle = m.no_cuda or (lacking("pytest") if suits else f"{built.name} is for another Python")
    pytest = [sys.executable, "-m", "pytest", "-v", "-rs", "-p", "no:cacheprovider"]
    arrays = m.source("tests/python/test_gpu_frameworks.py")
    return [
        Step("Python", 35, [*pytest, m.source("tests/python/test_cuda.py")], " passed", obstacle),
        *(
            Step(
                f"DLPack with {name}",
                35,
                [*pytest, arrays, "-k", name],
                " passed",
                obstacle or m.untimed or lacking(name),
            )
            for name in ("jax", "torch")
        ),
    ]


def auto(m: Machine) -> list[Step]:
    cold = [sys.executable, m.source("bench/costs/cold_start.py"), "--program", m.program("cuelbo")]
    return [
        Step("cold auto beside the CPU", 35, cold, "of the best", lacking("numpy")),
        Step("cost model, f64", 25, [m.program("cuelbo_costs"), "f64"], "traced"),
        Step("cost model, f32", 20, [m.program("cuelbo_costs"), "f32"], "traced"),
    ]


def tuning(m: Machine) -> list[Step]:
    return [
        Step("tuner", 40, [m.program("cuelbo_tune")], "kGraphAfterRepeats", m.no_cuda),
        Step("limits", 10, [m.program("cuelbo_limits"), "cuda"], "sigmoids", m.no_cuda),
    ]


def sanitizers(m: Machine) -> list[Step]:
    def tests_of(group: str) -> list[str]:
        return [m.program("cuelbo_tests"), f"--gtest_filter={SANITIZED[group]}"]

    if m.untimed:
        return [
            Step(f"sanitizers' {group} exist", 5, [*tests_of(group), "--gtest_list_tests"], "cuda")
            for group in SANITIZED
        ]
    obstacle = "" if shutil.which("compute-sanitizer") else "no compute-sanitizer on PATH"
    # A batch is copied to the host with its padding, which no kernel writes and the host ignores.
    tools = ("memcheck", "racecheck", "synccheck", "initcheck --check-api-memory-access no")
    return [
        Step(
            f"{tool.split()[0]}, {group}",
            70,
            [
                "compute-sanitizer",
                "--error-exitcode",
                "1",
                "--tool",
                *tool.split(),
                *tests_of(group),
            ],
            TESTS_RAN,
            obstacle,
            {"CUELBO_SMALL_TESTS": "1"},
        )
        for tool in tools
        for group in SANITIZED
    ]


def targets(m: Machine) -> list[Step]:
    compare = [sys.executable, m.source("bench/peers/compare.py"), "--programs", m.program("")]
    compare += ["--repeats", "8", "--device", "cuda", "--only", "Logistic"]
    steps = [
        Step(f"target: {job}", seconds, [m.program("cuelbo_targets"), job], "target", m.no_cuda)
        for job, seconds in (("sweep", 5), ("large", 15), ("annealing", 20))
    ]
    steps.append(Step("target: beside JAX", 50, compare, "Ratio", m.untimed or lacking("jax")))
    return [replace(step, has_targets=m.has_targets) for step in steps]


def speed(m: Machine) -> list[Step]:
    bench = [m.program("cuelbo_bench"), "--benchmark_min_time=0.1", "--benchmark_filter=^cuda"]
    return [
        Step("launches", 15, [m.program("cuelbo_launches")], "^large ", m.no_cuda),
        Step("benchmarks", 30, bench, "^cuda.*terms=", m.untimed),
    ]


def scale(m: Machine) -> list[Step]:
    return [
        Step("estimators", 15, [m.program("cuelbo_variance_suite"), "cuda"], "gumbel", m.untimed),
        Step(
            "groups and series",
            40,
            [m.program("cuelbo_latent_scaling"), "cuda"],
            "volat",
            m.untimed,
        ),
    ]


PARTS = (
    Part("contact", 30, first_contact),
    Part("tests", 90, tests, side_by_side=True),
    Part("python", 40, python, side_by_side=True),
    Part("auto", 80, auto),
    Part("tuning", 50, tuning),
    Part("sanitizers", 75, sanitizers, side_by_side=True),
    Part("targets", 90, targets),
    Part("speed", 45, speed),
    Part("scale", 40, scale),
)
