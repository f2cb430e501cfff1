"""What the Python tests share. They run against an installed package and program."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import pytest

import cuelbo


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Importing PyMC takes seconds, which a run of only the GPU's tests can spare."""
    only_cuda = config.getoption("markexpr") == "cuda"
    return True if only_cuda and collection_path.name.startswith("test_bridge") else None


class Program:
    """The command line, run in a folder of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(self, *words: object) -> subprocess.CompletedProcess[str]:
        command = [os.environ.get("CUELBO_PROGRAM", "cuelbo"), *map(str, words), "--device", "cpu"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def text(self, *words: object) -> str:
        done = self.run(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *words: object) -> Any:
        return json.loads(self.text(*words, "--json"))


@pytest.fixture
def program(tmp_path: Path) -> Program:
    return Program(tmp_path)


@pytest.fixture(scope="session")
def data() -> Path:
    return Path(__file__).resolve().parents[1] / "data"


@pytest.fixture(scope="session")
def pima(data: Path) -> Path:
    return data / "pima.csv"


@pytest.fixture(scope="session")
def small() -> str:
    """A Pima model whose log evidence is -257.23261."""
    return "logistic(type ~ npreg + glu + bmi + ped, prior_scale=10)"


@pytest.fixture(scope="session")
def large() -> str:
    """One whose log evidence is -259.85754."""
    return "logistic(type ~ npreg + glu + bmi + ped + age, prior_scale=10)"


@pytest.fixture(scope="session")
def pima_fit(pima: Path, small: str) -> cuelbo.Fit:
    return cuelbo.fit(pima, small, device="cpu")
