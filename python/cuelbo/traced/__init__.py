"""Models written as ordinary expressions, which are recorded once and differentiated."""

from . import _value
from ._builder import Builder
from ._distributions import (
    Distribution,
    bernoulli,
    bernoulli_logit,
    bernoulli_probit,
    beta,
    binomial,
    binomial_logit,
    categorical,
    cauchy,
    censored,
    dirichlet,
    exponential,
    gamma,
    half_cauchy,
    half_normal,
    inverse_gamma,
    laplace,
    likelihood,
    lkj,
    log_normal,
    logistic,
    mixture,
    multivariate_normal,
    negative_binomial,
    normal,
    poisson,
    poisson_log,
    student_t,
    truncated,
    uniform,
    weibull,
)
from ._value import Value, cholesky, column, data, join, levels, product, scan, where

abs = _value.unary("abs")
square = _value.unary("square")
sqrt = _value.unary("sqrt")
exp = _value.unary("exp")
expm1 = _value.unary("expm1")
log = _value.unary("log")
log1p = _value.unary("log1p")
sin = _value.unary("sin")
cos = _value.unary("cos")
atan = _value.unary("atan")
tanh = _value.unary("tanh")
lgamma = _value.unary("lgamma")
logit = _value.unary("logit")
inv_logit = _value.unary("inv_logit")
softplus = _value.unary("softplus")
normal_cdf = _value.unary("normal_cdf")
normal_log_cdf = _value.unary("normal_log_cdf")
sum = _value.unary("sum")
log_sum_exp = _value.unary("log_sum_exp")
min = _value.binary("min")
max = _value.binary("max")
pow = _value.binary("pow")
log_add_exp = _value.binary("log_add_exp")
dot = _value.binary("dot")

__all__ = [
    "Builder",
    "Distribution",
    "Value",
    "abs",
    "atan",
    "bernoulli",
    "bernoulli_logit",
    "bernoulli_probit",
    "beta",
    "binomial",
    "binomial_logit",
    "categorical",
    "cauchy",
    "censored",
    "cholesky",
    "column",
    "cos",
    "data",
    "dirichlet",
    "dot",
    "exp",
    "expm1",
    "exponential",
    "gamma",
    "half_cauchy",
    "half_normal",
    "inv_logit",
    "inverse_gamma",
    "join",
    "laplace",
    "levels",
    "lgamma",
    "likelihood",
    "lkj",
    "log",
    "log1p",
    "log_add_exp",
    "log_normal",
    "log_sum_exp",
    "logistic",
    "logit",
    "max",
    "min",
    "mixture",
    "multivariate_normal",
    "negative_binomial",
    "normal",
    "normal_cdf",
    "normal_log_cdf",
    "poisson",
    "poisson_log",
    "pow",
    "product",
    "scan",
    "sin",
    "softplus",
    "sqrt",
    "square",
    "student_t",
    "sum",
    "tanh",
    "truncated",
    "uniform",
    "weibull",
    "where",
]
