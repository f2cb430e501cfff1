"""Rewrites CMake's compilation database for clang-tidy, which reads neither nvcc's flags nor
GCC's own headers, and would check a file once for each way in which it is compiled. Adds the C
header and the programs in C and CUDA, which the project's own build does not compile."""

import argparse
import json
import shlex
import subprocess
from pathlib import Path

Entry = dict[str, str | list[str]]

ROOT = Path(__file__).resolve().parents[2]


def preprocessor_flags(words: list[str]) -> list[str]:
    flags = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word == "-isystem":
            flags += [word, following]
        elif word.startswith("-isystem="):
            flags += word.split("=", 1)
        elif word.startswith(("-D", "-I")):
            flags.append(word)
    return flags


def cuda_arguments(words: list[str]) -> list[str]:
    """The host pass parses the bodies of kernels too."""
    toolkit = Path(words[0]).resolve().parent.parent
    return [
        "clang++",
        "-xcuda",
        "-std=c++20",
        "--cuda-host-only",
        "--cuda-gpu-arch=sm_80",
        f"--cuda-path={toolkit}",
        "-nocudalib",
        *("-isystem", str(toolkit / "include"), "-isystem", str(toolkit / "include/cccl")),
        *preprocessor_flags(words),
    ]


def host_arguments(words: list[str], gcc_headers: str) -> list[str]:
    machine = [word for word in words if word.startswith("-m")]
    # Searched last, so that GCC supplies only what Clang lacks: omp.h.
    return [
        "clang++",
        "-std=c++20",
        *machine,
        *preprocessor_flags(words),
        "-idirafter",
        gcc_headers,
    ]


def unbuilt_entries(nvcc: str | None) -> list[Entry]:
    include = f"-I{ROOT / 'include'}"
    c_arguments = ["clang", "-xc", "-std=c99", include]
    patterns = {
        "include/**/*.h": c_arguments,
        "examples/**/*.c": c_arguments,
        "tests/**/*.c": c_arguments,
    }
    if nvcc:
        patterns["examples/**/*.cu"] = cuda_arguments([nvcc, include])
    return [
        {"directory": str(ROOT), "file": str(file), "arguments": [*flags, str(file)]}
        for pattern, flags in patterns.items()
        for file in ROOT.glob(pattern)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    args = parser.parse_args()
    gcc_headers = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
    entries: dict[str, Entry] = {}
    nvcc = None
    for entry in json.loads(args.source.read_text()):
        file, words = entry["file"], shlex.split(entry["command"])
        if file.endswith(".cu"):
            nvcc, flags = words[0], cuda_arguments(words)
        else:
            flags = host_arguments(words, gcc_headers)
        # The last command wins, which for the CPU kernels is the widest instruction set.
        entries[file] = {"directory": entry["directory"], "file": file, "arguments": [*flags, file]}
    args.target.write_text(json.dumps([*entries.values(), *unbuilt_entries(nvcc)], indent=1))


if __name__ == "__main__":
    main()
