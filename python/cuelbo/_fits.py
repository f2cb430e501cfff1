import dataclasses
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._approximation import Approximation
from ._arrays import Floats, whole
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
    build,
    columns_of,
    figure_columns,
)
from ._model import Model, require_model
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

    def draws(self, count: int = 4000, seed: int = 0, model: Model | None = None) -> Table:
        """Draws of q on the model's scale. Unlike `posterior`, they have no importance weights.

        A fit that was loaded or unpickled needs its `model` again.
        """
        source = self._source if model is None else require_model(model)
        if source is None:
            raise InputError("this fit does not hold its model; give that as model=")
        q, source = self._at(source)
        values = source.constrain(q.draw(count, seed))
        return Table(dict(zip(source.reported, values.T, strict=True)))

    def to_arviz(self, count: int = 4000, seed: int = 0, model: Model | None = None) -> Any:
        """`draws` as four chains of ArviZ's posterior group, with "x[1]", "x[2]" as one vector."""
        import arviz

        count = whole(count, "count", 63)
        if count < 4 or count % 4:
            raise InputError(f"the count of draws must be a multiple of 4, not {count}")
        posterior = {
            name: values.reshape(4, count // 4, *values.shape[1:])
            for name, values in _gather_vectors(self.draws(count, seed, model)).items()
        }
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(posterior=posterior)
        return arviz.from_dict({"posterior": posterior})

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
        return columns_of(self.posterior, name="name", mean="mean", sd="sd")

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        tables = [bound_columns(self.elbo, self.iw_bound, self.log_evidence)]
        tables += [figure_columns(own) for own in (self.bounds, self.figures) if own]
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


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """`models` are in the order given, and `to_pandas` has them by rank."""

    models: list[ComparedModel]
    reliable: bool
    notes: list[str]

    def _columns(self) -> Columns:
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
        )

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        doubts = [f"{own.model}: {message}" for own in self.models for message in own.warnings]
        return "Models by log evidence", [self._columns()], self.notes + doubts


def _gather_vectors(draws: Table) -> dict[str, Floats]:
    gathered: dict[str, list[Floats]] = {}
    names, vectors = set(draws), set()
    for name, values in draws.items():
        element = re.fullmatch(r"(.+)\[(\d+)\]", name)
        follows = element and int(element[2]) == len(gathered.get(element[1], ())) + 1
        if element and follows and element[1] not in names:
            name = element[1]
            vectors.add(name)
        gathered.setdefault(name, []).append(values)
    return {
        name: np.stack(parts, axis=1) if name in vectors else parts[0]
        for name, parts in gathered.items()
    }


def load_fit(path: PathLike) -> Fit:
    """Opens what `Fit.save` or `cuelbo fit --save` wrote."""
    return build(Fit, _core.load_fit(path) | {"_source": None})


F = TypeVar("F", bound=Fit)


def _restore(kind: type[F], saved: bytes, extras: dict[str, Any]) -> F:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "fit.json")).write_bytes(saved)
        return kind(**vars(load_fit(path)), **extras)
