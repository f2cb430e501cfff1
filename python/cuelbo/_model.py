from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, floats, points, whole
from ._bridges.assembly import Translation, assemble
from ._callbacks import prepare
from ._errors import InputError, warn
from ._frameworks import Function, batch_jax, batch_torch
from ._keywords import CallbackOptions
from ._layout import Layout
from ._options import checked, documents
from ._series import Series, names_and_items
from ._table import Data, Table


class Model:
    """An immutable log joint density, log p(x, z), with its data."""

    def __init__(self, _handle: Any, _table: Any = None, _layout: Layout | None = None) -> None:
        self._handle = _handle
        self._layout = _layout  # The arrays of a model from another library.
        self._table = _table  # For reports, which draw the data.

    @classmethod
    def from_call(
        cls, data: Data, call: str, *, drop_missing: bool = False, estimate_only: bool = False
    ) -> "Model":
        """From a call such as "poisson(y ~ a * b)".

        `estimate_only` allows a large regression with more unknowns than `fit` takes.
        """
        return make_models(data, [call], drop_missing, depth=2, estimate_only=estimate_only)[0]

    @classmethod
    def from_arrays(
        cls,
        likelihood: str,
        predictors: ArrayLike,
        response: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        offset: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        intercept: bool = True,
        standardize: bool = True,
        prior_scale: float | None = None,
        priors: str | None = None,
        adapt_priors: bool = True,
    ) -> "Model":
        """A regression on a matrix that has a row for each response, and no column of ones.

        `priors` is as in a call, such as "c(x1=normal(0, 1), sigma=exponential(1))".
        """
        x, y = floats(predictors, "predictors", 1, 2), floats(response, "response", 1)
        if len(x) != len(y):
            raise InputError(f"the predictors have {len(x)} rows, but the response has {len(y)}")
        if names is None and hasattr(predictors, "columns"):
            names = [str(name) for name in predictors.columns]
        settings = {
            "likelihood": likelihood,
            "names": names,
            "intercept": intercept,
            "standardize": standardize,
            "prior_scale": prior_scale,
            "priors": priors,
            "adapt_priors": adapt_priors,
        }
        given = {"offset": offset, "trials": trials}
        extras = [floats(() if own is None else own, name, 1) for name, own in given.items()]
        handle = _core.make_regression(x, y, *extras, settings)
        warn(_core.warnings_of([handle]))
        return cls(handle)

    @classmethod
    @documents("callback")
    def from_callback(
        cls,
        log_density: Function,
        names: int | Sequence[str],
        *,
        value_and_gradient: Function | None = None,
        **options: Unpack[CallbackOptions],
    ) -> "Model":
        """From functions of a batch z, which has one draw of the unknowns in each row.

        `log_density` returns one value for each draw, and `value_and_gradient` those and an array
        shaped like z. `names` names the unknowns, or counts them. With `memory="device"`, z is a
        DLPack view of GPU memory that lasts for the call, and the results must be GPU arrays.
        """
        given = checked(options, "callback")
        return cls(
            _core.make_callback_model(*prepare(log_density, names, value_and_gradient, given))
        )

    @classmethod
    @documents("callback")
    def list_from_callback(
        cls,
        log_density: Function,
        names: int | Sequence[str],
        data_sets: int | Series,
        *,
        value_and_gradient: Function | None = None,
        **options: Unpack[CallbackOptions],
    ) -> list["Model"]:
        """A model for each data set. `sweep` puts many of their draws in each call.

        As `from_callback`, but the functions take z and `sets`, the place of each draw's data set.
        `data_sets` counts them, or is a list or dict of each one's observations. To rank settings
        on the same data, count them, and give `observations`.
        """
        given = checked(options, "callback")
        if isinstance(data_sets, int | np.integer):
            labels = [""] * whole(data_sets, "data_sets")
            own: list[dict[str, Any]] = [{}] * len(labels)
        else:
            labels, items = names_and_items(data_sets)
            shared: dict[str, Any] = {
                key: given.pop(key) for key in ("response", "discrete") if key in given
            }
            own = [checked({"observations": y, **shared}, "callback") for y in items]
        made = prepare(log_density, names, value_and_gradient, given)
        return [cls(handle) for handle in _core.make_callback_models(*made, labels, own)]

    @classmethod
    def from_jax(
        cls, log_density: Function, names: int | Sequence[str], **options: Unpack[CallbackOptions]
    ) -> "Model":
        """From a JAX function of one draw, which is batched, differentiated and run in float64."""
        value, both = batch_jax(log_density)
        return cls.from_callback(value, names, value_and_gradient=both, **options)

    @classmethod
    def from_torch(
        cls, log_density: Function, names: int | Sequence[str], **options: Unpack[CallbackOptions]
    ) -> "Model":
        """From a PyTorch function of one float64 draw, which is batched and differentiated."""
        value, both = batch_torch(log_density)
        return cls.from_callback(value, names, value_and_gradient=both, **options)

    @classmethod
    def from_numpyro(cls, function: Callable[..., object], /, *args: Any, **kwargs: Any) -> "Model":
        """From a NumPyro model, and the arguments to call it with.

        If its prior may not integrate to 1, a `DoubtWarning` names the site, and no evidence is
        reliable. Discrete unknowns are refused.
        """
        from ._bridges.numpyro_model import translate

        return cls._translated(translate(function, args, kwargs))

    @classmethod
    def from_pymc(cls, pymc_model: Any) -> "Model":
        """From a `pymc.Model`, with its data as they are now.

        If its prior may not integrate to 1, a `DoubtWarning` names the variable, and no evidence is
        reliable. Discrete unknowns are refused, unless nothing depends on them.
        """
        from ._bridges.pymc_model import translate

        return cls._translated(translate(pymc_model))

    @classmethod
    def _translated(cls, translation: Translation) -> "Model":
        handle = assemble(translation)
        warn(_core.warnings_of([handle]) + translation.notices(), 2)
        return cls(handle, _layout=translation.layout)

    @property
    def call(self) -> str:
        return str(self._handle.call)

    @property
    def names(self) -> list[str]:
        """Of the unknowns, in the order of q's dimensions."""
        return [own["name"] for own in self._handle.parameters()]

    @property
    def dim(self) -> int:
        return len(self.names)

    @property
    def reported(self) -> list[str]:
        """The names of what a posterior reports: the unknowns, and any values derived from them."""
        return list(self._handle.reported())

    def constrain(self, draws: ArrayLike) -> Floats:
        """Maps each row, a draw of q, to the reported values."""
        z = points(draws, self.dim)
        return np.reshape(self._handle.constrain(z), (len(z), len(self.reported)))

    def __copy__(self) -> "Model":
        return self

    def __deepcopy__(self, memo: object) -> "Model":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a cuelbo.Model cannot be pickled; send its data, and make it again there")

    def __repr__(self) -> str:
        return f"<cuelbo.Model: {self.call}>"


def require_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(
            f"model: a {type(model).__name__} is not a Model; Model.from_call makes one of a call"
        )
    return model


def make_models(
    data: Data, calls: Sequence[object], drop_missing: bool, depth: int, estimate_only: bool
) -> list[Model]:
    """A row that is dropped for one is dropped for all. `depth` is as for `warn`."""
    if not calls or not all(isinstance(call, str) for call in calls):
        raise InputError('give the data first, and then a call such as "logistic(y ~ a + b)"')
    given = {"drop_missing": drop_missing, "estimate_only": estimate_only}
    table = Table(data)._handle
    handles = _core.make_models(table, calls, given)
    warn(_core.warnings_of(handles), depth)
    return [Model(handle, table) for handle in handles]
