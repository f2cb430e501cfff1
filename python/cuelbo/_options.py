"""Keyword options, as the library's table has them. `_keywords` gives them to type checkers."""

import difflib
import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeVar

from . import _core
from ._context import Context, kept_context
from ._errors import InputError

F = TypeVar("F", bound=Callable[..., object])


class Option(NamedTuple):
    hint: str
    help: str
    is_output: bool


@functools.cache
def options_of(command: str) -> dict[str, Option]:
    found = {name: Option(*row) for name, row in _core.options(command).items()}
    if "device" in found:
        found["context"] = Option("Context | None", "A Context, in place of its options", False)
    return found


def documents(command: str) -> Callable[[F], F]:
    """Ends a function's docstring with the options of this command."""

    def add(function: F) -> F:
        lines = (
            textwrap.fill(f"{name}: {own.help}", 88, subsequent_indent="    ")
            for name, own in options_of(command).items()
            if own.help
        )
        listed = textwrap.indent("\n".join(lines), "    ")
        function.__doc__ = f"{inspect.getdoc(function) or ''}\n\nOptions:\n{listed}"
        return function

    return add


def checked(options: Mapping[str, object], command: str) -> dict[str, Any]:
    """A copy without the options that are None. Refuses any that the command does not have."""
    known = options_of(command)
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
            hint = f"did you mean {close[0]!r}?" if close else "choose from " + ", ".join(known)
            raise InputError(f"there is no option {name!r}; {hint}")
    return {name: value for name, value in options.items() if value is not None}


def take_context(options: dict[str, Any]) -> AbstractContextManager[Context]:
    """Removes the options that say where to compute. Enter the result for the call itself."""
    own = {name: options.pop(name) for name in options_of("context") if name in options}
    if "context" not in own:
        return kept_context(own)
    context = own.pop("context")
    if not isinstance(context, Context):
        raise InputError(f"context: {context!r} is not a cuelbo.Context")
    if own:
        raise InputError(f"{next(iter(own))} is set by the context; give only one of the two")
    return nullcontext(context)
