"""Bounds on Bayesian evidence, each with its error and a verdict on whether to trust it.

>>> fit = cuelbo.fit("pima.csv", "logistic(type ~ glu + bmi)")
>>> fit.log_evidence.value, fit.log_evidence.se

Options have the names and defaults of the command line's, and results have its JSON keys.
"""

from . import _core, traced
from ._approximation import Approximation
from ._commands import (
    check_gradient,
    compare,
    estimate,
    fit,
    predict,
    score,
    sweep,
    variance,
    weights,
)
from ._context import Context, DeviceInfo, devices
from ._errors import DoubtWarning, Error, InputError
from ._figures import Bound, Evidence, Figure, Finding, Marginal
from ._fits import BayesFactor, ComparedModel, Comparison, Fit, load_fit
from ._model import Model
from ._posterior import (
    Draws,
    LeaveOneOut,
    ParameterSummary,
    Predictions,
    PriorSensitivity,
    RankingSensitivity,
)
from ._results import Estimate, GradientCheck, Scores, Sweep, VarianceReport, WeightsSummary
from ._table import Table, read_table

__version__: str = _core.version

__all__ = [
    "Approximation",
    "BayesFactor",
    "Bound",
    "ComparedModel",
    "Comparison",
    "Context",
    "DeviceInfo",
    "DoubtWarning",
    "Draws",
    "Error",
    "Estimate",
    "Evidence",
    "Figure",
    "Finding",
    "Fit",
    "GradientCheck",
    "InputError",
    "LeaveOneOut",
    "Marginal",
    "Model",
    "ParameterSummary",
    "Predictions",
    "PriorSensitivity",
    "RankingSensitivity",
    "Scores",
    "Sweep",
    "Table",
    "VarianceReport",
    "WeightsSummary",
    "check_gradient",
    "compare",
    "devices",
    "estimate",
    "fit",
    "load_fit",
    "predict",
    "read_table",
    "score",
    "sweep",
    "traced",
    "variance",
    "weights",
]
