"""Keyword options. Each has the name and the default that it has on the command line."""

import difflib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, TypedDict

from ._approximation import Approximation
from ._context import Context, kept_context
from ._errors import InputError
from ._table import Data, PathLike


class ContextOptions(TypedDict, total=False):
    context: Context | None
    device: Literal["auto", "cpu", "cuda"]
    precision: Literal["f64", "f32"]
    threads: int
    gpu: int


class FileOptions(ContextOptions, total=False):
    encoding: str


class _ModelOptions(FileOptions, total=False):
    seed: int
    drop_missing: bool


class _BoundOptions(_ModelOptions, total=False):
    bound: str
    k: int
    alpha: float
    beta: float
    steps: int
    order: float
    batch_rows: int


class CompareOptions(_BoundOptions, total=False):
    family: str
    family_size: int
    optimiser: Literal["auto", "lbfgs", "adam"]
    target_error: float
    max_samples: int
    max_iterations: int


class FitOptions(CompareOptions, total=False):
    start: Approximation | None
    predict: Data | None
    coverage: float
    rate: float
    round_steps: int
    warm_up: int
    gradient: str
    validation: float
    checkpoint: PathLike | None
    checkpoint_seconds: float


class EstimateOptions(_BoundOptions, total=False):
    gradient: str
    samples: int
    sampling: Literal["iid", "antithetic", "rqmc"]
    scrambles: int
    exact_entropy: bool
    split: bool
    curve: bool
    batches: int
    temperature: float


class VarianceOptions(_ModelOptions, total=False):
    family: str
    gradient: str | Sequence[str]
    k: int | Sequence[int]
    sampling: str | Sequence[str]
    samples: int
    repeats: int


class SweepOptions(_ModelOptions, total=False):
    force: str | Sequence[str]
    force_all: bool
    max_terms: int
    likelihoods: Sequence[str]
    prior_scales: Sequence[float]
    model_prior: str
    search: int
    responses: Sequence[str]
    by: str
    top: int
    target_error: float
    csv: PathLike | None
    checkpoint: PathLike | None
    checkpoint_seconds: float


class ScoreOptions(_ModelOptions, total=False):
    k: int
    false_alarms: float
    refine: bool
    columns: int
    top: int
    csv: PathLike | None


def checked(options: Mapping[str, object], kind: type) -> dict[str, Any]:
    """A copy without the options that are None. Refuses any that `kind` does not have."""
    known = list(kind.__annotations__)
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
            hint = f"did you mean {close[0]!r}?" if close else "choose from " + ", ".join(known)
            raise InputError(f"there is no option {name!r}; {hint}")
    return {name: value for name, value in options.items() if value is not None}


def take_context(options: dict[str, Any]) -> AbstractContextManager[Context]:
    """Removes the options that say where to compute. Enter the result for the call itself."""
    own = {name: options.pop(name) for name in ContextOptions.__annotations__ if name in options}
    if "context" not in own:
        return kept_context(own)
    context = own.pop("context")
    if not isinstance(context, Context):
        raise InputError(f"context: {context!r} is not a cuelbo.Context")
    if own:
        raise InputError(f"{next(iter(own))} is set by the context; give only one of the two")
    return nullcontext(context)
