"""Programs test findings by their codes, so the manual must list every one."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_manual_lists_every_code() -> None:
    codes = set(re.findall(r'Doubt \w+\{\s*"(\w+)"', (ROOT / "src/core/doubts.hpp").read_text()))
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/diagnostics.md").read_text()))
    assert "uneven_weights" in codes
    assert codes - listed == set()
