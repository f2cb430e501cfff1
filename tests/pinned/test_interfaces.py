"""The command line and the Python package of version 1.0. Later releases must pass this as it is.

The files beside it list the flags, JSON keys, names and arguments that programs may rely on.
"""

import dataclasses
import inspect
import json
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import cuelbo

HERE = Path(__file__).parent
COMMANDS = json.loads((HERE / "commands.json").read_text())
PYTHON = json.loads((HERE / "python.json").read_text())


def key_paths(tree: Any, path: str = "") -> Iterator[str]:
    """Such as "posterior.mean:number". A null may be of any type, so it has none."""
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield from key_paths(value, f"{path}.{key}")
    elif isinstance(tree, list):
        for value in tree:
            yield from key_paths(value, path)
    elif tree is not None:
        yield f"{path[1:]}:{({str: 'text', bool: 'flag'}).get(type(tree), 'number')}"
    yield path[1:]


def flags_of(program: Any, command: str) -> set[str]:
    return set(re.findall(r"^  (--[\w-]+)", program.text(command, "--help"), flags=re.M))


def features(thing: Any) -> Iterator[str]:
    """A class's public members, or a function's arguments with their places and defaults."""
    if inspect.isclass(thing):
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        yield from (own.name for own in fields if own.name[0] != "_")
        yield from (name for name in dir(thing) if name[0] != "_" and not hasattr(Exception, name))
        return
    for place, own in enumerate(inspect.signature(thing).parameters.values()):
        if own.kind == own.VAR_KEYWORD:
            yield from typing.get_args(own.annotation)[0].__annotations__
        else:
            default = "" if own.default is own.empty else f"={own.default!r}"
            yield f"{'' if own.kind == own.KEYWORD_ONLY else f'{place}:'}{own.name}{default}"


def find(name: str) -> Any:
    thing = cuelbo
    for part in name.split("."):
        thing = getattr(thing, part)
    return thing


def run_pinned(program: Any, command: str, data: Path) -> Any:
    (program.folder / "data").symlink_to(data)
    (program.folder / "stored").symlink_to(HERE.parent / "stored")
    return program.json(command, *COMMANDS[command]["arguments"])


@pytest.mark.parametrize("command", COMMANDS)
def test_flags_and_keys_are_still_there(program: Any, data: Path, command: str) -> None:
    assert set(COMMANDS[command]["flags"].split()) <= flags_of(program, command)
    assert set(COMMANDS[command]["keys"].split()) <= set(
        key_paths(run_pinned(program, command, data))
    )


def test_exit_statuses(program: Any, pima: Path, small: str) -> None:
    assert program.run("fit", pima, small).returncode == 0
    assert program.run("fit", pima, "logistic(type ~ gul)").returncode == 2
    assert program.run("fit", pima, small, "--no-such-flag").returncode == 2


def test_python_names_and_arguments_are_still_there() -> None:
    for name, pinned in PYTHON.items():
        assert set(pinned.split()) <= set(features(find(name))), name
    assert issubclass(cuelbo.InputError, cuelbo.Error)
    assert issubclass(cuelbo.InputError, ValueError)
