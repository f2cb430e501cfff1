"""The GPU bundle's runner, on commands that hang, crash and fail."""

import importlib
import math
import sys
from pathlib import Path
from typing import Any

import pytest


@pytest.fixture
def steps(monkeypatch: pytest.MonkeyPatch) -> Any:
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts/bundle")
    return importlib.import_module("bundle_steps")


def outcome_of(steps: Any, script: str, seconds: float = 60, deadline: float = math.inf) -> Any:
    step = steps.Step("step", seconds, ["bash", "-c", script], "done")
    return steps.run_step(step, 1, deadline)


def test_the_parts_leave_room_in_ten_minutes(steps: Any) -> None:
    assert sum(part.seconds for part in importlib.import_module("bundle_plan").PARTS) <= 540


def test_a_hang_and_a_crash_are_named(steps: Any) -> None:
    begun = r"printf '[ RUN      ] A.first\n[       OK ] A.first (1 ms)\n[ RUN      ] A.second\n'"
    hang = outcome_of(steps, f"{begun}; sleep 600 & sleep 600", seconds=2)
    assert (hang.verdict, hang.note) == ("FAILED", "stopped after 2 s, in A.second")
    crash = outcome_of(steps, f"{begun}; kill -SEGV $$")
    assert (crash.verdict, crash.note) == ("FAILED", "exit status -11, in A.second")


def test_success_needs_the_expected_output(steps: Any) -> None:
    assert outcome_of(steps, f"{sys.executable} -c 'print(\"done\")'").verdict == "passed"
    assert outcome_of(steps, "true").verdict == "FAILED"


def test_a_missed_target_fails_only_on_the_card_that_it_is_for(steps: Any, tmp_path: Path) -> None:
    plan = importlib.import_module("bundle_plan")
    program = tmp_path / "bin/cuelbo_targets"
    program.parent.mkdir()
    program.write_text(
        '#!/bin/sh\n[ "$1" = large ] && echo "target 1 s: MISSED" || echo "target 9: met"\n'
    )
    program.chmod(0o755)

    def verdicts(card: str) -> list[str]:
        machine = plan.Machine(tmp_path, "", "", plan.has_targets([card]))
        return [steps.run_step(step, 1, math.inf).verdict for step in plan.targets(machine)[:3]]

    assert verdicts("NVIDIA H100 80GB HBM3") == ["passed", "FAILED", "passed"]
    assert verdicts("NVIDIA H100 80GB HBM3 MIG 1g.10gb") == ["passed"] * 3
    assert verdicts("NVIDIA L4") == ["passed"] * 3


def test_a_step_with_no_time_left_has_not_failed(steps: Any) -> None:
    assert outcome_of(steps, "false", deadline=0).verdict == "skipped"
