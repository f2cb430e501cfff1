"""The setting that GCC's OpenMP reads once, as it is loaded."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def brief_spinning() -> Iterator[None]:
    """By default idle threads spin for milliseconds, which starves processes on the same cores."""
    if "OMP_WAIT_POLICY" in os.environ or "GOMP_SPINCOUNT" in os.environ:
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = "3000"
    try:
        yield
    finally:
        del os.environ["GOMP_SPINCOUNT"]
