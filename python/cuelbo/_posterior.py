"""What is made of a posterior's draws: summaries, predictions and leave-one-out."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ._display import Columns
from ._errors import InputError
from ._figures import Figure, Finding, Marginal, Result
from ._layout import Layout
from ._table import Table


@dataclass(frozen=True)
class ParameterSummary(Marginal):
    """In the predictors' own units. The fit's `coverage` lies between `low` and `high`."""

    low: float
    median: float
    high: float


@dataclass(frozen=True)
class LeaveOneOut(Figure):
    """The sum over rows of log p(y_i | the other rows). `influential` numbers rows from 1."""

    reliable: bool
    monte_carlo_se: float
    effective_parameters: float
    refits: int
    influential: list[int]


@dataclass(frozen=True)
class PriorSensitivity:
    """The change in a log evidence under a wider and a narrower prior. "" stands for all priors."""

    prior: str
    wider: float | None
    narrower: float | None
    se: float
    refitted: bool


@dataclass(frozen=True)
class RankingSensitivity:
    """`wider` and `narrower` are log Bayes factors of rank 1 over rank 2, under changed priors."""

    factor: float
    ranking_survives: bool
    best_survives: bool
    complete: bool
    wider: float | None
    narrower: float | None
    prior: str


class Draws(Table):
    """Draws of equal weight, which are worth `ess` independent ones.

    The name of a NumPyro or PyMC model's array gives all its columns, in the array's own shape.
    """

    ess: float
    reliable: bool
    _layout: Layout | None = None

    def __getitem__(self, name: str) -> NDArray[Any]:
        for array in self._layout.reported if self._layout else ():
            if array.name == name and array.shape:
                return array.gather(self, self.rows)
        return super().__getitem__(name)

    @classmethod
    def _from(cls, handle: Any, ess: float, reliable: bool) -> "Draws":
        draws = cls(Table._of(handle))
        draws.ess, draws.reliable = ess, reliable
        return draws


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Result):
    """`predictions` has each row's results, unless `predict` was told not to keep them."""

    rows: int
    dropped_rows: int
    coverage: float
    reliable: bool
    predictions: Table
    findings: list[Finding]
    warnings: list[str]

    def _columns(self) -> Columns:
        if not self.predictions:
            raise InputError("the rows were not kept; predict with keep_rows=True, or read the csv")
        return self.predictions

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        return f"Predictions for {self.rows} rows", [self.predictions], self.warnings
