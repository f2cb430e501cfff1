"""Runs every fenced block of the manual, against the installed copy that is first on the path.

console  Commands after "$ " run in a scratch folder, and must print the lines that follow.
sh       The same with no output to check. In the README, from the checkout.
python   A page's blocks run as one script.
cpp, c   Statements are put in a main function, then compiled and run.
fortran  Likewise, in a program.
text     Not code.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"(?:^<!-- (figures vary)[^\n]*-->\n)?^```(\w*)\n(.*?)^```", re.M | re.S)
NUMBER = re.compile(r"-?\d+(?:\.(\d+))?(?:e([-+]\d+))?")
LINK = "$(pkg-config --cflags --libs cuelbo) -Wl,-rpath,$(pkg-config --variable=libdir cuelbo)"
COMPILERS = {
    "cpp": "g++ -std=c++20",
    "c": "gcc -std=c99",
    "fortran": "gfortran $(pkg-config --variable=fortran_source cuelbo)",
}


def shell(script: str, folder: Path) -> str:
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def shows(printed: str, quoted: str, check_figures: bool) -> bool:
    """Whether a line starts with the quoted words, and its numbers to their last digit."""
    if not check_figures:
        printed, quoted = (re.sub(r"\b(yes|NO)\b", "0", line) for line in (printed, quoted))
    words = [NUMBER.sub("0", line).split() for line in (printed, quoted)]
    if words[0][: len(words[1])] != words[1]:
        return False
    return not check_figures or all(
        abs(float(real[0]) - float(own[0])) <= 1.5 * 10.0 ** (int(own[2] or 0) - len(own[1] or "0"))
        for real, own in zip(NUMBER.finditer(printed), NUMBER.finditer(quoted), strict=False)
    )


def run_console(block: str, folder: Path, check_figures: bool) -> None:
    for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
        command, *quoted = step.replace("\\\n", "").splitlines()
        output = shell(command, folder)
        remaining = iter(output.splitlines())
        for line in filter(None, quoted):
            rule = set(line) == {"-"}
            assert rule or any(shows(own, line, check_figures) for own in remaining), (
                f"{line}\n{output}"
            )


def run_compiled(language: str, block: str, folder: Path) -> None:
    includes = [line for line in block.splitlines(keepends=True) if line.startswith("#include")]
    body = "".join(line for line in block.splitlines(keepends=True) if line not in includes)
    if language == "fortran":
        name, source = "snippet.f90", f"program snippet\n{body}end program\n"
    else:
        name, source = f"snippet.{language}", f"{''.join(includes)}int main() {{\n{body}}}\n"
    (folder / name).write_text(source)
    shell(f"{COMPILERS[language]} {name} {LINK} -o snippet && ./snippet", folder)


@pytest.fixture
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    (tmp_path / "data").symlink_to(ROOT / "data")
    (tmp_path / "srun").write_text('#!/bin/sh\nshift\nexec "$@"\n')  # One task, with no Slurm.
    (tmp_path / "srun").chmod(0o755)
    prefix = Path(shutil.which("cuelbo") or "").parents[1]
    monkeypatch.setenv("PKG_CONFIG_PATH", str(next(prefix.glob("lib*/**/pkgconfig"))))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}")
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text()], ids=lambda p: p.name)
def test_snippets_run(page: Path, folder: Path) -> None:
    script = ""
    for varies, language, block in FENCE.findall(page.read_text()):
        if language == "console":
            run_console(block, folder, not varies)
        elif language == "sh":
            # scripts/test is what runs this.
            commands = re.sub(r"^scripts/test\b.*", "", block, flags=re.M)
            shell(commands, ROOT if page.stem == "README" else folder)
        elif language == "python":
            script += block
        elif language != "text":
            run_compiled(language, block, folder)
    if script:
        (folder / "snippet.py").write_text(script)
        shell(f"{sys.executable} snippet.py", folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page: Path) -> None:
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), flags=re.M)
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]


def test_a_wrong_figure_is_noticed() -> None:
    assert shows("ELBO  -1.0209  0.01  yes", "ELBO -1.021", True)
    assert not shows("ELBO  -1.0209", "ELBO -1.024", True)
    assert not shows("ELBO  -1.0209  NO", "ELBO -1.021 yes", True)
    assert not shows("ELBO  -1.0209", "Log evidence -1.021", False)
