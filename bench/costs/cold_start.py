"""Times whole commands under auto, cpu and cuda, each in a new process.

It fails if their answers differ. CUELBO_SMALL_TESTS=1 makes it a rehearsal.
"""

import argparse
import json
import math
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
REHEARSAL = "CUELBO_SMALL_TESTS" in os.environ


def write_rows(path: Path, rows: int, columns: int) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns))
    y = x.sum(axis=1) / math.sqrt(columns) + random.logistic(size=rows) > 0
    header = ",".join(["y", *(f"x{j}" for j in range(columns))])
    np.savetxt(path, np.column_stack([y, x]), "%.4g", ",", header=header, comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/cuelbo")
    program = parser.parse_args().program
    listed = json.loads(subprocess.check_output([program, "devices", "--json"]))["devices"]
    devices = ["cpu", "auto", *(["cuda"] if any(own["usable"] for own in listed[1:]) else [])]
    sizes = [(20, 1)] if REHEARSAL else [(500, 7), (20_000, 10), (100_000, 20), (400_000, 20)]
    print("A rehearsal: these times mean nothing." if REHEARSAL else "Seconds, with the start.")
    with tempfile.TemporaryDirectory() as folder:
        for rows, columns in sizes:
            write_rows(data := Path(folder, "rows.csv"), rows, columns)
            seconds, results = {}, {}
            for device in devices:
                command = [program, "fit", data, "logistic(y ~ .)", "--json", "--device", device]
                start = time.perf_counter()
                results[device] = json.loads(subprocess.check_output(command))
                seconds[device] = time.perf_counter() - start
            truth = results["cpu"]["log_evidence"]
            for device, result in results.items():
                if abs(result["log_evidence"]["value"] - truth["value"]) > 6 * truth["se"]:
                    raise SystemExit(f"{device} gives {result['log_evidence']}, not {truth}")
            times = "  ".join(f"{device} {own:.3f}" for device, own in seconds.items())
            share = seconds["auto"] / min(seconds.values())
            chosen = results["auto"]["device"]
            print(
                f"{rows} x {columns}: {times}; auto took {chosen}, {share:.2f} of the best",
                flush=True,
            )


if __name__ == "__main__":
    main()
