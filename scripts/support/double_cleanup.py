"""Finds where GCC 12 would destroy a member twice, from its own translation of a build's sources.

For bare braces within an aggregate's, it arms a clean-up for each inner member and then one for the
inner aggregate, and disarms none until the outer one is whole. If a later initialiser throws, both
run. Naming the inner type, as in `Outer{Inner{}, may_throw()}`, avoids that.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# After exception handling is lowered, only the clean-ups that something can reach are left.
DUMP = ["-O0", "-w", "-flto", "-fdump-tree-eh-lineno=/dev/stdout", "-o", os.devnull]
PLACE = re.compile(r"\[([^\[\]]+:\d+):\d+\] ")
GUARD = re.compile(r"if \(D\.\d+ != 0\) goto")
ADDRESS = re.compile(r"(_\d+) = &(\S+);")
DESTROY = re.compile(r"::~[^(]* \(&?(\S+)\);")
FAULTY = """
struct Owner { Owner(); ~Owner(); };
struct Inner { int count; Owner owner; };
struct Outer { Inner inner; int last; };
int may_throw();
void local() { Outer outer{{}, may_throw()}; }
Outer returned() { return {{}, may_throw()}; }
Outer named() { return {Inner{}, may_throw()}; }
"""


def faults_in(dump: Iterable[str]) -> Iterator[str]:
    """The places that have guarded clean-ups both for an object and for a member of it."""
    guarded: dict[str, list[str]] = {}
    addresses: dict[str, str] = {}
    guard = None
    for line in dump:
        if line.startswith(";; Function"):
            guarded, addresses, guard = {}, {}, None
        elif " != 0) goto" in line and GUARD.search(line):
            guard = found[1] if (found := PLACE.search(line)) else "?"
        elif guard:
            code = PLACE.sub("", line)
            if address := ADDRESS.search(code):
                addresses[address[1]] = address[2]
            elif destroyed := DESTROY.search(code):
                own = addresses.get(destroyed[1], destroyed[1])
                others = guarded.setdefault(guard, [])
                if any(own.startswith(f"{o}.") or o.startswith(f"{own}.") for o in others):
                    yield guard
                others.append(own)
                guard = None
            elif "goto" in code:
                guard = None


def check(command: list[str], folder: str = ".") -> set[str]:
    with subprocess.Popen([*command, *DUMP], cwd=folder, stdout=subprocess.PIPE, text=True) as gcc:
        faults = set(faults_in(gcc.stdout or ()))
    if gcc.returncode != 0:
        raise SystemExit(f"this failed: {shlex.join(command)}")
    return faults


def check_entry(entry: dict[str, str]) -> set[str]:
    words = shlex.split(entry["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    return check([word for word in words if not word.startswith("-fsanitize")], entry["directory"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    parser.add_argument("--only", default="/(src|python)/", help="a pattern for the files")
    args = parser.parse_args()
    entries = [
        entry
        for entry in json.loads((args.build / "compile_commands.json").read_text())
        if entry["file"].endswith((".cpp", ".cxx")) and re.search(args.only, entry["file"])
    ]
    if not entries:
        raise SystemExit(f"no file of that build matches {args.only}")
    (probe := args.build / "faulty.cpp").write_text(FAULTY)
    if len(check([shlex.split(entries[0]["command"])[0], "-std=c++20", "-c", str(probe)])) != 2:
        raise SystemExit("this compiler does not show the fault as GCC 12 does")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        faults = sorted(set().union(*pool.map(check_entry, entries)))
    if faults:
        raise SystemExit(
            "\n".join(f"{own}: a throw here destroys a member twice" for own in faults)
        )
    print(f"None in {len(entries)} files.")


if __name__ == "__main__":
    main()
