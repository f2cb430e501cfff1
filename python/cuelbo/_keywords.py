"""The types of keyword options. scripts/python_keywords.py writes this file."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from numpy.typing import ArrayLike

from ._approximation import Approximation
from ._context import Context
from ._table import Data, PathLike


class ContextOptions(TypedDict, total=False):
    device: Literal["auto", "cpu", "cuda"]
    precision: Literal["f64", "f32"]
    threads: int
    gpu: int
    context: Context | None


class WeightsOptions(ContextOptions, total=False):
    encoding: str


class CompareOptions(WeightsOptions, total=False):
    family: str
    family_size: int
    start: Approximation | None
    optimiser: Literal["auto", "lbfgs", "adam"]
    batch_rows: int
    target_error: float
    max_samples: int
    max_iterations: int
    method: str
    max_seconds: float
    max_evaluations: int
    coverage: float
    loo: bool
    prior_factor: float
    k: int
    bound: str
    alpha: float
    beta: float
    steps: float
    order: float
    drop_missing: bool
    seed: int


class FitOptions(WeightsOptions, total=False):
    family: str
    family_size: int
    start: Approximation | None
    optimiser: Literal["auto", "lbfgs", "adam"]
    batch_rows: int
    target_error: float
    max_samples: int
    max_iterations: int
    method: str
    max_seconds: float
    max_evaluations: int
    coverage: float
    loo: bool
    predict: Data | None
    rate: float
    round_steps: int
    warm_up: int
    checkpoint: PathLike | None
    checkpoint_seconds: float
    gradient: str
    validation: float
    k: int
    bound: str
    alpha: float
    beta: float
    steps: float
    order: float
    drop_missing: bool
    seed: int


class PredictOptions(WeightsOptions, total=False):
    coverage: float
    csv: PathLike | None
    drop_missing: bool
    seed: int


class EstimateOptions(WeightsOptions, total=False):
    samples: int
    gradient: str
    temperature: float
    exact_entropy: bool
    split: bool
    curve: bool
    batch_rows: int
    batches: int
    sampling: Literal["iid", "antithetic", "rqmc"]
    scrambles: int
    k: int
    bound: str
    alpha: float
    beta: float
    steps: float
    order: float
    drop_missing: bool
    seed: int


class VarianceOptions(WeightsOptions, total=False):
    gradient: str | Sequence[str]
    k: int | Sequence[int]
    sampling: str | Sequence[str]
    samples: int
    repeats: int
    drop_missing: bool
    seed: int
    family: str


class SweepOptions(WeightsOptions, total=False):
    force: str | Sequence[str]
    force_all: bool
    max_terms: int
    likelihoods: str | Sequence[str]
    prior_scales: ArrayLike
    model_prior: str
    search: int
    responses: str | Sequence[str]
    by: str
    top: int
    target_error: float
    csv: PathLike | None
    checkpoint: PathLike | None
    checkpoint_seconds: float
    drop_missing: bool
    seed: int


class ScoreOptions(WeightsOptions, total=False):
    k: int
    false_alarms: float
    refine: bool
    columns: int
    top: int
    csv: PathLike | None
    drop_missing: bool
    seed: int


class CallbackOptions(TypedDict, total=False):
    name: str
    memory: Literal["host", "device"]
    start: ArrayLike
    observations: ArrayLike
    response: str
    discrete: bool
