import os
from dataclasses import dataclass
from typing import Any, Literal

from . import _core

# A child would wait forever for OpenMP threads that it does not inherit.
os.register_at_fork(before=_core.release_threads)


class Context:
    """A device's stream, threads and working memory, with the last model's data.

    Each call makes its own unless it is given one as `context=`, which saves time on a GPU. Use a
    context from one thread at a time. `threads` of 0 takes every core, and `gpu` of -1 the current.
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

    @property
    def device(self) -> str:
        """The device that was chosen: "cpu" or "cuda"."""
        return str(self._handle.device)

    @property
    def precision(self) -> str:
        return str(self._handle.precision)

    def __repr__(self) -> str:
        return f"cuelbo.Context(device={self.device!r}, precision={self.precision!r})"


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
