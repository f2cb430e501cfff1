"""How long OpenMP's idle threads spin, as its runtime reports it."""

import os
import re
import subprocess
import sys

import pytest

IMPORT = "import os; before = dict(os.environ); import cuelbo; assert dict(os.environ) == before"


@pytest.mark.parametrize("command", [["cuelbo", "devices"], [sys.executable, "-c", IMPORT]])
@pytest.mark.parametrize(
    ("chosen", "spins"),
    [({}, "3000"), ({"GOMP_SPINCOUNT": "77"}, "77"), ({"OMP_WAIT_POLICY": "passive"}, "0")],
)
def test_threads_spin_briefly_unless_the_user_has_chosen(
    command: list[str], chosen: dict[str, str], spins: str
) -> None:
    variables = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    variables |= chosen | {"OMP_DISPLAY_ENV": "verbose"}
    shown = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    counts = re.findall(r"GOMP_SPINCOUNT = '(\d+)'", shown.stderr)
    if "KMP_" in shown.stderr:
        pytest.skip("this build has LLVM's OpenMP")
    assert counts[-1] == spins
