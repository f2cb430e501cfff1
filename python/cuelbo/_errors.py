import warnings
from collections.abc import Iterable


class Error(RuntimeError):
    """Any failure that the library reports."""

    __module__ = "cuelbo"


class InputError(Error, ValueError):
    """A failure that the caller can mend: a bad file, formula, value or option."""

    __module__ = "cuelbo"


class DoubtWarning(UserWarning):
    """A reason to doubt a result, which the result holds too."""

    __module__ = "cuelbo"


def warn(messages: Iterable[str], depth: int = 1) -> None:
    """`depth` counts this package's frames between the user's code and this call."""
    for message in messages:
        warnings.warn(message, DoubtWarning, stacklevel=depth + 2)
