"""Runs commands, each in a process of its own with a time limit, and says how each ended."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Step:
    name: str
    seconds: float
    command: Sequence[str | Path]
    # The output must match, since a test program also succeeds when its filter selects nothing.
    expected: str = "."
    obstacle: str = ""  # If given, why the step is skipped.
    environment: dict[str, str] = field(default_factory=dict)
    has_targets: bool = False  # If so, it fails when a line of its output says MISSED.


@dataclass(frozen=True)
class Outcome:
    step: Step
    verdict: str  # "passed", "FAILED" or "skipped".
    note: str
    output: str = ""


def culprits(output: str) -> str:
    """The GoogleTest tests that failed, and any that never ended."""
    running = re.findall(r"^\[ RUN      \] (\S+)", output, flags=re.M)
    ended = re.findall(r"^\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+)", output, flags=re.M)
    passed = {name for how, name in ended if how != "FAILED"}
    named = [name for name in running if name not in passed]
    return (
        f", in {named[0]}" + (f" and {len(named) - 1} more" if named[1:] else "") if named else ""
    )


def run_step(step: Step, scale: float, deadline: float) -> Outcome:
    """`deadline` is by `time.monotonic`. A step that it cuts short has not failed."""
    if step.obstacle:
        return Outcome(step, "skipped", step.obstacle)
    start = time.monotonic()
    limit = min(step.seconds * scale, deadline - start)
    if limit < min(1, step.seconds * scale):
        return Outcome(step, "skipped", "its part had no time left")
    status: int | None = None
    # A file and not a pipe, which a child that outlives the step would hold open.
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                step.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | step.environment,
                start_new_session=True,
            )
        except OSError as error:
            return Outcome(step, "FAILED", str(error))
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = process.wait(limit)
        # Not waited for, as a process that is stuck in the driver may never die.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        output = log.read().decode(errors="replace")
    if status is None and limit < step.seconds * scale:
        return Outcome(step, "skipped", f"its part's time ran out{culprits(output)}", output)
    if status is None:
        return Outcome(step, "FAILED", f"stopped after {limit:.0f} s{culprits(output)}", output)
    if status != 0:
        return Outcome(step, "FAILED", f"exit status {status}{culprits(output)}", output)
    if not re.search(step.expected, output, flags=re.M | re.S):
        return Outcome(step, "FAILED", f"nothing in its output matches {step.expected}", output)
    missed = [line for line in output.splitlines() if step.has_targets and "MISSED" in line]
    if missed:
        return Outcome(step, "FAILED", f"targets missed: {len(missed)}, first {missed[0]}", output)
    return Outcome(step, "passed", f"took {time.monotonic() - start:.0f} s", output)
