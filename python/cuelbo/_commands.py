"""The commands. Each takes data and a call, or in their place a `Model`."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from . import _core
from ._approximation import Approximation
from ._arrays import floats, gpu_of
from ._errors import InputError, warn
from ._figures import build
from ._fits import Comparison, Fit, load_fit
from ._keywords import (
    CompareOptions,
    ContextOptions,
    EstimateOptions,
    FitOptions,
    PredictOptions,
    ScoreOptions,
    SweepOptions,
    VarianceOptions,
    WeightsOptions,
)
from ._model import Model, make_models, require_model
from ._options import checked, documents, options_of, take_context
from ._posterior import Predictions
from ._results import Estimate, GradientCheck, Scores, Sweep, VarianceReport, WeightsSummary
from ._series import Groups, Series, names_and_items
from ._table import Data, PathLike, Table
from .traced import Builder


def _flatten(*items: Any) -> list[Any]:
    groups = [item if isinstance(item, list | tuple) else [item] for item in items]
    return [each for group in groups for each in group if each is not None]


def _table(data: Any, options: dict[str, Any]) -> Any:
    return Table(data, encoding=options.pop("encoding", None))._handle


def _models(
    data: Any, calls: Sequence[Any], options: dict[str, Any], estimate_only: bool = False
) -> list[Model]:
    given = _flatten(data, *calls)
    encoding = options.pop("encoding", None)
    if any(isinstance(each, Builder) for each in given):
        raise InputError("a Builder is not yet a Model; give builder.build()")
    if any(isinstance(each, Fit) for each in given):
        raise InputError("give data and calls, or Models, in place of fits")
    if not any(isinstance(each, Model) for each in given):
        if isinstance(data, str | os.PathLike) and encoding is not None:
            data = Table(data, encoding=encoding)
        drop_missing = options.pop("drop_missing", False)
        return make_models(data, _flatten(*calls), drop_missing, 3, estimate_only)
    if not all(isinstance(each, Model) for each in given):
        raise InputError("give data and calls, or only Models; Model.from_call makes one of a call")
    if "drop_missing" in options:
        raise InputError("drop_missing is for a call; give it to Model.from_call")
    return given


def _only(models: list[Model]) -> Model:
    if len(models) > 1:
        raise InputError("give one model; compare and sweep take several")
    return models[0]


def _approximation(q: Approximation | Fit | PathLike, model: Model) -> tuple[Approximation, Model]:
    if isinstance(q, Approximation):
        return q, model
    return _fit_of(q)._at(model)


def _fit_of(q: object) -> Fit:
    if isinstance(q, str | os.PathLike):
        return load_fit(q)
    if not isinstance(q, Fit):
        raise InputError(f"q: a {type(q).__name__} is not a fit, or the path of a saved one")
    return q


def _refuse_overwriting(command: str, options: dict[str, Any], *inputs: object) -> None:
    taken = {Path(path).resolve() for path in inputs if isinstance(path, str | os.PathLike)}
    for name, own in options_of(command).items():
        if own.is_output and isinstance(path := options.get(name), str | os.PathLike):
            if Path(path).resolve() in taken:
                raise InputError(f"cannot write {path}: another argument names it too")
            taken.add(Path(path).resolve())


def _apply_fit(
    command: str,
    on_table: Callable[..., Any],
    on_file: Callable[..., Any],
    data: Data,
    q: Fit | PathLike,
    keep_rows: bool,
    options: Mapping[str, object],
) -> Any:
    """Runs a command on new rows. A file whose rows are not kept is read a part at a time."""
    given = checked(options, command)
    _refuse_overwriting(command, given, data, q)
    place, saved = take_context(given), _fit_of(q)._handle
    with place as context:
        if not keep_rows and isinstance(data, str | os.PathLike):
            keys = on_file(context._handle, saved, data, given)
        else:
            keys = on_table(context._handle, saved, _table(data, given), given)
    warn(keys["warnings"], 2)
    return keys


@documents("fit")
def fit(data: Data | Model, model: str | None = None, **options: Unpack[FitOptions]) -> Fit:
    """Optimises q, then estimates the log evidence and the posterior."""
    given = checked(options, "fit")
    _refuse_overwriting("fit", given, data, given.get("predict"))
    place = take_context(given)
    encoding = given.get("encoding")
    source = _only(_models(data, [model], given))
    if "predict" in given:
        given["predict"] = Table(given["predict"], encoding=encoding)
    with place as context:
        keys = _core.fit(context._handle, source._handle, given)
    warn(keys["warnings"])
    return build(Fit, keys | {"_source": source})


@documents("compare")
def compare(
    data: Data | Model | Sequence[Model],
    *models: str | Model | Sequence[str],
    **options: Unpack[CompareOptions],
) -> Comparison:
    """Fits models of the same observations, and ranks them by log evidence."""
    given = checked(options, "compare")
    place = take_context(given)
    sources = _models(data, models, given)
    if len(sources) < 2:
        raise InputError("compare takes two models or more; fit takes one")
    with place as context:
        keys = _core.compare(context._handle, [own._handle for own in sources], given)
    for own, source in zip(keys["models"], sources, strict=True):
        own["_source"] = source
    warn(keys["_warnings"])
    return build(Comparison, keys)


@documents("predict")
def predict(
    data: Data, q: Fit | PathLike, *, keep_rows: bool = True, **options: Unpack[PredictOptions]
) -> Predictions:
    """The response's mean at each new row, with intervals for it and for a new observation.

    With `keep_rows=False`, a file of any length takes bounded memory; `csv` gets its rows.
    """
    runs = _core.predict, _core.predict_file
    return build(Predictions, _apply_fit("predict", *runs, data, q, keep_rows, options))


@documents("estimate")
def estimate(
    data: Data | Model,
    model: str | None = None,
    *,
    q: Approximation | Fit | PathLike,
    **options: Unpack[EstimateOptions],
) -> Estimate:
    """Estimates a bound at q, and its gradient in q's parameters.

    The bound is the ELBO, or with `k` the importance-weighted one, unless `bound` names another.
    """
    given = checked(options, "estimate")
    place = take_context(given)
    at, source = _approximation(q, _only(_models(data, [model], given, estimate_only=True)))
    with place as context:
        keys = _core.estimate(context._handle, source._handle, at._handle, given)
    warn(keys["_warnings"])
    return build(Estimate, keys)


@documents("variance")
def variance(
    data: Data | Model,
    model: str | None = None,
    *,
    q: Approximation | Fit | PathLike | None = None,
    **options: Unpack[VarianceOptions],
) -> VarianceReport:
    """Runs gradient estimators side by side, on the same draws. Without q, it fits first."""
    given = checked(options, "variance")
    place = take_context(given)
    if q is not None and "family" in given:
        raise InputError("family does not go with q")
    source = _only(_models(data, [model], given, estimate_only=q is not None))
    with place as context:
        if q is None:
            q = fit(
                source, context=context, family=given.pop("family", None), seed=given.get("seed", 0)
            )
        at, source = _approximation(q, source)
        return build(
            VarianceReport, _core.variance(context._handle, source._handle, at._handle, given)
        )


def _series(
    data: Any, function: Callable[[Any], Model | Builder], options: dict[str, Any]
) -> tuple[Callable[[int], Any], list[str]]:
    items: Sequence[Any]
    if "by" in options:
        items = Groups(Table(data, encoding=options.pop("encoding", None)), options.pop("by"))
        names = items.names
    else:
        names, items = names_and_items(data)

    def handle_of(index: int) -> Any:
        made = function(items[index])
        return require_model(made.build() if isinstance(made, Builder) else made)._handle

    return handle_of, names


@documents("sweep")
def sweep(
    data: Data | Series,
    model: str | Sequence[str] | Callable[[Any], Model | Builder] | None = None,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """Ranks every subset of a call's terms, a list of calls, or a list of Models.

    With `responses` or `by`, it repeats the call for each column or each group of rows.

    `model` may also be a function that builds a Model. It gets each item of a list or dict of data
    sets or settings, or with `by`, each group's columns. It may be called more than once for each.
    """
    given = checked(options, "sweep")
    _refuse_overwriting("sweep", given, data)
    place = take_context(given)
    with place as context:
        if callable(model):
            keys = _core.sweep_each(context._handle, *_series(data, model, given), given)
        elif model is None or (isinstance(data, Sequence) and not isinstance(data, str)):
            keys = _core.sweep_models(
                context._handle, [m._handle for m in _models(data, [model], given)], given
            )
        elif isinstance(model, str):
            keys = _core.sweep(context._handle, _table(data, given), model, given)
        else:
            keys = _core.sweep_calls(context._handle, _table(data, given), list(model), given)
    warn(keys["warnings"])
    return build(Sweep, keys)


@documents("score")
def score(
    data: Data, q: Fit | PathLike, *, keep_rows: bool = True, **options: Unpack[ScoreOptions]
) -> Scores:
    """Says how strange each row is to the fit of a vae.

    With `keep_rows=False`, a file of any length is scored in bounded memory; `csv` gets its rows.
    """
    runs = _core.score, _core.score_file
    return build(Scores, _apply_fit("score", *runs, data, q, keep_rows, options))


@documents("weights")
def weights(
    data: Any, column: str | None = None, *, k: int = 0, **options: Unpack[WeightsOptions]
) -> WeightsSummary:
    """Reduces log p(x, z) - log q(z), at independent draws of q, to bounds and the evidence.

    Takes an array, or data and a column. A float64 GPU array is read in place, through DLPack.
    """
    given = checked(options, "weights") | {"k": k}
    gpu = gpu_of(data)
    if gpu is not None and "context" not in given:
        given = {"device": "cuda", "gpu": gpu} | given
    place = take_context(given)
    with place as context:
        if column is not None:
            keys = _core.weights_of_column(context._handle, _table(data, given), column, given)
        elif gpu is not None and context.device == "cuda":
            keys = _core.weights(
                context._handle, data.__dlpack__(stream=context._handle.stream), given
            )
        elif isinstance(data, str | os.PathLike):
            raise InputError("name the column that holds the log weights")
        else:
            keys = _core.weights(context._handle, floats(data, "log weights", 1), given)
    warn(keys["warnings"])
    return build(WeightsSummary, keys)


@documents("context")
def check_gradient(
    model: Model, z: ArrayLike, *, tolerance: float = 1e-5, **options: Unpack[ContextOptions]
) -> GradientCheck:
    """Compares a model's gradient at z with extrapolated finite differences."""
    place = take_context(checked(options, "context"))
    source = require_model(model)._handle
    with place as context:
        keys = _core.check_gradient(context._handle, source, floats(z, "z", 1), tolerance)
    return build(GradientCheck, keys)
