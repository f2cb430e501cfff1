"""Prints python/cuelbo/_keywords.py, from the table of options in the installed package."""

from cuelbo._options import options_of

HEADER = '''\
"""The types of keyword options. scripts/python_keywords.py writes this file."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from numpy.typing import ArrayLike

from ._approximation import Approximation
from ._context import Context
from ._table import Data, PathLike'''

# Each command's class, and the command whose class it extends.
BASES = {
    "context": None,
    "weights": "context",
    "compare": "weights",
    "fit": "weights",
    "predict": "weights",
    "estimate": "weights",
    "variance": "weights",
    "sweep": "weights",
    "score": "weights",
    "callback": None,
}
# These are arguments of their own.
NAMED = {"weights": {"k"}, "callback": {"names", "has_gradient"}}


def keywords(command: str | None) -> dict[str, str]:
    options = options_of(command) if command else {}
    named = NAMED.get(command or "", set())
    return {name: own.hint for name, own in options.items() if name not in named}


print(HEADER)
for command, base in BASES.items():
    parent = f"{base.title()}Options" if base else "TypedDict"
    print(f"\n\nclass {command.title()}Options({parent}, total=False):")
    for name, hint in keywords(command).items():
        if name not in keywords(base):
            print(f"    {name}: {hint}")
