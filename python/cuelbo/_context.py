from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from . import _core


class Context:
    """A device's stream, threads and working memory, with the last model's data.

    Calls keep their streams and compiled models without one. Given one as `context=`, they also
    keep their memory and data on the device. Use a context from one thread at a time. `threads` of
    0 takes every core, and `gpu` of -1 the current.
    """

    def __init__(
        self,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        precision: Literal["f64", "f32"] = "f64",
        threads: int = 0,
        gpu: int = -1,
    ) -> None:
        self._handle: Any = _core.Context(
            {"device": device, "precision": precision, "threads": threads, "gpu": gpu}
        )
        self._asked = device

    @property
    def device(self) -> str:
        """Whether it has "cuda", or only the "cpu". Each result says which did its work.

        Under "auto", asking starts a GPU if there is one.
        """
        return str(self._handle.device)

    @property
    def precision(self) -> str:
        return str(self._handle.precision)

    def __repr__(self) -> str:
        return f"cuelbo.Context(device={self._asked!r}, precision={self.precision!r})"


_idle: defaultdict[str, list[Context]] = defaultdict(list)


@contextmanager
def kept_context(options: dict[str, Any]) -> Iterator[Context]:
    """A context that no other call is using, and that later calls with these options reuse."""
    # Taking and returning are each atomic, so there is no lock for a fork to leave held.
    idle = _idle[repr(sorted(options.items()))]
    try:
        context = idle.pop()
    except IndexError:
        context = None
    context = context or Context(**options)
    try:
        yield context
    finally:
        # Or a model that the user has dropped would stay in memory, and on a shared GPU.
        context._handle.release_memory()
        idle.append(context)


@dataclass(frozen=True)
class DeviceInfo:
    device: str
    gpu: int | None
    name: str
    usable: bool
    detail: str


def devices() -> list[DeviceInfo]:
    """The CPU, then each GPU, or one unusable entry that says why there is none."""
    return [DeviceInfo(**keys) for keys in _core.devices()]
