"""Checks that includes point one way: a folder may use only itself and those listed before it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Folders under src, lowest first. A star stands for the other folders there, which are independent
# of each other. Everything may use include/ and kernels/, which use nothing here.
LAYERS = [
    "base",
    "data",
    "formula",
    "runtime",
    "core",
    "families",
    "estimate",
    "infer/common",
    "infer/*",
    "infer",
    "models/traced",
    "models/laws",
    "models/regression",
    "models/common",
    "models/general",
    "models/network",
    "models/*",
    "models",
    "parallel",
    "sweep",
    "schema",
    "c_api",
    "cli",
]


def layer_of(folder: str) -> int:
    """The folder's place in LAYERS."""
    for name in (folder, re.sub("/.*", "/*", folder)):
        if name in LAYERS:
            return LAYERS.index(name)
    sys.exit(f"src/{folder} has no place in {Path(__file__).name}")


def faults_in(path: Path, root: Path) -> list[str]:
    """A line for each include of this file that points the wrong way."""
    source = root / "src"
    own = path.parent.relative_to(source).as_posix() if path.is_relative_to(source) else None
    faults = []
    for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        folder = Path(name).parent.as_posix()
        if not (source / name).is_file() or folder == own:
            continue
        if own is None or layer_of(folder) >= layer_of(own):
            faults.append(f"{path.relative_to(root)} may not include {name}")
    return faults


def main() -> int:
    """Checks the tree given, or this one."""
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT
    files = [
        path
        for top in ("include", "kernels", "src")
        for path in sorted((root / top).rglob("*"))
        if path.suffix in {".h", ".hpp", ".cpp", ".cu", ".cuh"}
    ]
    faults = [fault for path in files for fault in faults_in(path, root)]
    sys.stderr.writelines(fault + "\n" for fault in faults)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
