import dataclasses
import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import _arviz, _core
from ._approximation import Approximation
from ._arrays import Floats, whole
from ._display import Columns
from ._errors import InputError, warn
from ._figures import (
    Bound,
    Evidence,
    Figure,
    Finding,
    Marginal,
    Result,
    bound_columns,
    build,
    columns_of,
    figure_columns,
)
from ._model import Model, require_model
from ._options import take_context
from ._posterior import Draws, LeaveOneOut, ParameterSummary, PriorSensitivity, RankingSensitivity
from ._table import PathLike, Table


@dataclass(frozen=True)
class Parameter:
    """An unknown. A coefficient multiplies (column - centre) / scale."""

    name: str
    prior: str
    positive: bool
    centre: float
    scale: float


@dataclass(frozen=True)
class Tuned:
    """A parameter that was optimised instead of integrated."""

    name: str
    value: float
    positive: bool


@dataclass(frozen=True)
class Observations:
    """What a model explains. Only models with equal fingerprints can be compared."""

    response: str
    success: str
    discrete: bool
    bayes_factor: bool
    fingerprint: str


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """What `fit` finds. `q` is None for a model with a q of its own form, such as a mixture."""

    model: str
    rows: int
    dropped_rows: int
    observations: Observations
    family: str | None
    converged: bool
    stop: str
    iterations: int
    trace: Floats
    elbo: Bound
    iw_bound: Bound
    objective: Bound
    log_evidence: Evidence
    posterior: list[Marginal]
    summary: list[ParameterSummary]
    coverage: float
    draws_ess: float
    draws_reliable: bool
    loo: LeaveOneOut | None
    parameters: list[Parameter]
    priors: list[str]
    tuned: list[Tuned]
    bounds: dict[str, Figure]
    figures: dict[str, Figure]
    tables: dict[str, Table]
    notes: list[str]
    findings: list[Finding]
    warnings: list[str]
    model_warnings: list[str]
    q: Approximation | None
    _handle: Any
    _source: Model | None

    def save(self, path: PathLike) -> None:
        """Writes a versioned JSON file. A failed save leaves any file already there as it was."""
        self._handle.save(path)

    def draws(self, count: int = 4000, seed: int = 0, model: Model | None = None) -> Draws:
        """Draws of the posterior, in the units of `summary`.

        A loaded fit needs its `model` only for the shapes of NumPyro's or PyMC's arrays.
        """
        source = self._source if model is None else self._model(model)
        given = {"count": whole(count, "count", 63), "seed": seed}
        draws = Draws._from(*_core.posterior_draws(self._handle, given))
        draws._layout = source._layout if source else None
        if not draws.reliable:
            warn(["These draws are not reliable: they could not be checked against the posterior"])
        return draws

    def q_draws(self, count: int = 4000, seed: int = 0, model: Model | None = None) -> Table:
        """Draws of q, in the units of `posterior`. A loaded fit needs its `model` again."""
        q, source = self._at(self._model(model))
        values = source.constrain(q.draw(count, seed))
        return Table(dict(zip(source.reported, values.T, strict=True)))

    def to_arviz(
        self,
        count: int = 4000,
        seed: int = 0,
        model: Model | None = None,
        *,
        log_likelihood: bool = False,
    ) -> Any:
        """`draws` as four chains, with the observed data if the fit has or is given its `model`.

        `log_likelihood` adds that of each row at each draw, which `arviz.loo` needs.
        """
        if whole(count, "count", 63) % _arviz.CHAINS:
            raise InputError(f"the count of draws must be a multiple of 4, not {count}")
        draws = self.draws(count, seed, model)
        observed = pointwise = None
        if log_likelihood or model is not None or self._source is not None:
            source = self._model(model)._handle
            observed = _core.observed_response(source)
            observed = observed if len(observed) else None
        if log_likelihood:
            given = {"count": count, "seed": seed}
            values = _core.pointwise_log_likelihood(source, self._handle, given)
            pointwise = np.reshape(values, (-1, count)).T
        return _arviz.inference_data(draws, self.observations.response or "y", observed, pointwise)

    def report(self, path: PathLike, model: Model | None = None) -> None:
        """Writes an HTML page. A loaded fit needs its `model` for the charts of the data."""
        source = self._source if model is None else self._model(model)
        _write_report(path, [self], 0, source, "", self._text, self.model_warnings + self.warnings)

    def _model(self, given: Model | None) -> Model:
        source = self._source if given is None else require_model(given)
        if source is None:
            raise InputError("this fit does not hold its model; give that as model=")
        self._handle.require_same_unknowns(source._handle, "this")
        return source

    def _at(self, model: Model) -> tuple[Approximation, Model]:
        """q, and the model at the tuned values."""
        if self.q is None:
            raise InputError(f"{self.model} has a q of its own form; see the fit's tables")
        self._handle.require_same_unknowns(model._handle, "this")
        if self.tuned:
            model = Model(model._handle.with_tuned([own.value for own in self.tuned]))
        return self.q, model

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "fit.json"))
            added = dataclasses.fields(self)[len(dataclasses.fields(Fit)) :]
            extras = {own.name: getattr(self, own.name) for own in added}
            return _restore, (type(self), path.read_bytes(), extras)

    def _columns(self) -> Columns:
        if self.summary:
            names = [own.name for own in dataclasses.fields(ParameterSummary)]
            return columns_of(self.summary, **{name: name for name in names})
        return columns_of(self.posterior, name="name", mean="mean", sd="sd")

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        tables = [bound_columns(self.elbo, self.iw_bound, self.log_evidence)]
        tables += [figure_columns(own) for own in (self.bounds, self.figures) if own]
        tables += [figure_columns({"leave-one-out": self.loo})] if self.loo else []
        tables += [self._columns()] if self.posterior else []
        tables += [columns_of(self.tuned, tuned="name", value="value")] if self.tuned else []
        remarks = self.model_warnings + self.warnings + self.notes
        if (seen := self.observations).success:
            remarks.append(
                f"The model is of the probability that {seen.response} is {seen.success}."
            )
        return self.model, tables, remarks


@dataclass(frozen=True)
class BayesFactor(Figure):
    """`meaning` is "estimate", "lower_bound", or None for a mere difference of figures."""

    meaning: str | None


@dataclass(frozen=True, eq=False, repr=False)
class ComparedModel(Fit):
    """A fit with its place in a comparison. `too_close_to` holds positions from 0.

    `probability` is among the models whose `evidence_kind` is "evidence". It is None for any other,
    and for one that those leave alone. The comparison's `notes` say why.
    """

    rank: int
    evidence_kind: str
    probability: float | None
    probability_se: float | None
    log_bayes_factor: BayesFactor
    too_close_to: list[int]
    loo_difference: Figure | None
    sensitivity: list[PriorSensitivity]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """`models` are in the order given, and `to_pandas` has them by rank."""

    models: list[ComparedModel]
    reliable: bool
    notes: list[str]
    loo_agrees: bool | None
    sensitivity: RankingSensitivity | None

    def report(self, path: PathLike) -> None:
        """Writes an HTML page, with the ranking and the best model's charts."""
        own_keys = ("rank", "evidence_kind", "probability", "too_close_to")
        keys = {
            "reliable": self.reliable,
            "notes": self.notes,
            "models": [
                {key: getattr(own, key) for key in own_keys}
                | {"loo_difference": own.loo_difference and vars(own.loo_difference)}
                for own in self.models
            ],
        }
        best = [own.rank for own in self.models].index(1)
        source = self.models[best]._source
        _write_report(path, self.models, best, source, json.dumps(keys), self._text, self._doubts())

    def _doubts(self) -> list[str]:
        return [f"{own.model}: {message}" for own in self.models for message in own.warnings]

    def _columns(self) -> Columns:
        loo = {"loo_difference": "loo_difference.value", "loo_difference_se": "loo_difference.se"}
        return columns_of(
            sorted(self.models, key=lambda own: own.rank),
            rank="rank",
            model="model",
            log_evidence="log_evidence.value",
            se="log_evidence.se",
            log_bayes_factor="log_bayes_factor.value",
            probability="probability",
            probability_se="probability_se",
            reliable="log_evidence.reliable",
            evidence_kind="evidence_kind",
            **(loo if all(own.loo_difference for own in self.models) else {}),
        )

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        return "Models by log evidence", [self._columns()], self.notes + self._doubts()


def _write_report(
    path: PathLike,
    fits: Sequence[Fit],
    shown: int,
    source: Model | None,
    comparison: str,
    text: str,
    warnings: list[str],
) -> None:
    model, table = (source._handle, source._table) if source else (None, None)
    handles = [own._handle for own in fits]
    with take_context({}) as context:
        _core.report(
            context._handle, handles, shown, model, table, comparison, text, warnings, path
        )


def load_fit(path: PathLike) -> Fit:
    """Opens what `Fit.save` or `cuelbo fit --save` wrote."""
    return build(Fit, _core.load_fit(path) | {"_source": None})


F = TypeVar("F", bound=Fit)


def _restore(kind: type[F], saved: bytes, extras: dict[str, Any]) -> F:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "fit.json")).write_bytes(saved)
        return kind(**vars(load_fit(path)), **extras)
