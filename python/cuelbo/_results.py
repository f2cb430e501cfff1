"""Results other than fits. Their fields are the command line's JSON keys."""

from dataclasses import dataclass, fields

import numpy as np

from ._arrays import Floats
from ._display import Columns
from ._errors import InputError
from ._figures import (
    Bound,
    Evidence,
    Figure,
    Finding,
    Marginal,
    Result,
    bound_columns,
    columns_of,
    figure_columns,
)
from ._table import Table


@dataclass(frozen=True)
class CurvePoint(Figure):
    k: int


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Result):
    """A bound, and its uphill gradient in the order of `q.parameters`."""

    bound: Bound
    gradient: Floats
    parts: dict[str, Figure]
    curve: list[CurvePoint]

    @property
    def value(self) -> float:
        return self.bound.value

    @property
    def se(self) -> float:
        return self.bound.se

    @property
    def reliable(self) -> bool:
        return self.bound.reliable

    def _columns(self) -> Columns:
        curve: dict[str, Figure] = {f"K = {point.k}": point for point in self.curve}
        return figure_columns({"bound": self.bound, **self.parts, **curve})

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        title = f"A bound with K = {self.bound.k}, from {self.bound.samples} draws"
        return title, [self._columns()], ["It is biased."] if self.bound.biased else []


@dataclass(frozen=True, eq=False, repr=False)
class WeightsSummary(Result):
    elbo: Bound
    iw_bound: Bound
    log_evidence: Evidence
    zero_weights: int
    autocorrelation_time: float
    findings: list[Finding]
    warnings: list[str]

    def _columns(self) -> Columns:
        return bound_columns(self.elbo, self.iw_bound, self.log_evidence)

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        return f"{self.log_evidence.samples} log weights", [self._columns()], self.warnings


@dataclass(frozen=True)
class EstimatorVariance:
    gradient: str
    sampling: str
    k: int
    samples: int
    variance: float
    variance_low: float
    variance_high: float
    snr: float
    bias: float
    bias_noise: float
    seconds: float
    cost: float
    best: bool
    biased: bool


@dataclass(frozen=True, eq=False, repr=False)
class VarianceReport(Result):
    rows: list[EstimatorVariance]
    notes: list[str]

    def _columns(self) -> Columns:
        return columns_of(self.rows, **{own.name: own.name for own in fields(EstimatorVariance)})

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        return "Gradient estimators on the same draws", [self._columns()], self.notes


@dataclass(frozen=True)
class SweptModel:
    rank: int
    model: str
    group: str
    terms: list[str]
    status: str
    failure: str
    log_evidence: Evidence
    elbo: Figure
    gap: float
    evidence_kind: str
    probability: float | None
    probability_se: float | None
    too_close_to_next: bool
    posterior: list[Marginal]


@dataclass(frozen=True)
class AveragedCoefficient(Marginal):
    se: float


@dataclass(frozen=True)
class SearchCoverage:
    possible: float
    explored: float
    found_late: float


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Result):
    """`models` are the most probable first, or unless `ranked`, in the order given."""

    ranked: bool
    bayes_factors: bool
    reliable: bool
    evaluated: int
    failed: int
    unreliable: int
    models: list[SweptModel]
    troubled: list[SweptModel]
    inclusion: dict[str, Figure]
    coefficients: list[AveragedCoefficient]
    search: SearchCoverage | None
    findings: list[Finding]
    warnings: list[str]

    def _columns(self) -> Columns:
        return columns_of(
            self.models,
            rank="rank",
            model="model",
            **({"group": "group"} if any(own.group for own in self.models) else {}),
            log_evidence="log_evidence.value",
            se="log_evidence.se",
            probability="probability",
            probability_se="probability_se",
            status="status",
        )

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        tables = [self._columns()]
        if self.inclusion:
            shares = columns_of(self.inclusion.values(), inclusion="value", se="se")
            tables.append({"term": list(self.inclusion), **shares})
        return f"{self.evaluated} models, of which {self.failed} failed", tables, self.warnings


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    """`table` has each scored row's results, unless `score` was told not to keep them."""

    rows: int
    dropped_rows: int
    alarms: int
    unreliable: int
    threshold: float
    false_alarms: float
    figures: dict[str, Figure]
    table: Table
    strangest: Table
    findings: list[Finding]
    warnings: list[str]

    @property
    def scores(self) -> Floats:
        """-log p(x) for each row of the data, or NaN where it was dropped."""
        return self._by_row("score")

    @property
    def scores_se(self) -> Floats:
        return self._by_row("se")

    def _by_row(self, name: str) -> Floats:
        kept = self._columns()
        values = np.full(self.rows + self.dropped_rows, np.nan)
        values[kept["row"].astype(int) - 1] = kept[name]
        return values

    def _columns(self) -> Columns:
        if not self.table:
            raise InputError("the rows were not kept; score with keep_rows=True, or read the csv")
        return self.table

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        title = f"{self.alarms} of {self.rows} rows score above {self.threshold:.3f}"
        return title, [self.strangest], self.warnings


@dataclass(frozen=True, eq=False)
class GradientCheck:
    """`faults` holds the positions, from 0, of the coordinates that `message` names."""

    passed: bool
    message: str
    faults: list[int]
    supplied: Floats
    numerical: Floats
    device: str
