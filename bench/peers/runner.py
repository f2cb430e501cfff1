"""Runs cuelbo's programs and the peer, each of which prints one JSON object."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from glm_problem import Doubles

Report = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]


class Outcome(NamedTuple):
    seconds: float
    peer_seconds: float | None = None
    # The least time that the hardware allows, and the limit that sets it.
    floor: tuple[float, str] | None = None
    disagreements: Sequence[str] = ()
    note: str = ""


@dataclass(frozen=True)
class Runner:
    programs: Path
    peer_script: Path
    device: str
    simd: str | None
    repeats: int

    def _run(self, command: list[str]) -> Report:
        # Naming the platform makes JAX fail, not fall back to the CPU, when it has no GPU.
        variables = {"JAX_PLATFORMS": self.device, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        if self.simd:
            variables["CUELBO_SIMD"] = self.simd
            variables["XLA_FLAGS"] = f"--xla_cpu_max_isa={self.simd.upper()}"
        try:
            output = subprocess.check_output(command, env=os.environ | variables, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"error: {error}") from error
        report: Report = json.loads(output)
        return report

    def program(self, name: str, *arguments: str) -> Report:
        return self._run([str(self.programs.resolve() / name), *arguments])

    def command(self, *arguments: str) -> Report:
        """The command-line program, in f32."""
        options = "--json", "--precision=f32", f"--device={self.device}"
        return self.program("cuelbo", *arguments, *options)

    def ours(self, command: str, settings: Report, *arrays: Doubles) -> Report:
        header = {"command": command, "device": self.device, "repeats": self.repeats} | settings
        with tempfile.NamedTemporaryFile(prefix="cuelbo-case-") as file:
            file.write(json.dumps(header).encode() + b"\n")
            for array in arrays:
                file.write(array.tobytes())
            file.flush()
            return self.program("cuelbo_time_case", file.name)

    def peer(self, command: str, settings: Report) -> Report:
        settings = {"repeats": self.repeats} | settings
        options = [f"--{name}={value}" for name, value in settings.items()]
        return self._run([sys.executable, str(self.peer_script), command, *options])


def differences(ours: Report, peer: Report, **tolerances: float) -> list[str]:
    return [
        f"{key} is {ours[key]:.6f} in cuelbo and {peer[key]:.6f} in the peer (limit {limit:.2g})"
        for key, limit in tolerances.items()
        if not abs(ours[key] - peer[key]) <= limit  # so that NaN disagrees
    ]
