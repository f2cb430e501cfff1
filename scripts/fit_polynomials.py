#!/usr/bin/env python3
"""Prints kernels/math/polynomials.hpp, to be passed through clang-format. Needs mpmath."""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

mp.mp.dps = 60


@dataclass(frozen=True)
class Approximation:
    name: str
    comment: str
    function: Callable[[mp.mpf], mp.mpf]
    interval: tuple[float, float]
    # Absolute errors that keep the final result within rounding, in f32 and in f64.
    tolerances: tuple[float, float]


def exp_remainder(r: mp.mpf) -> mp.mpf:
    return mp.hyp1f1(1, 3, r) / 2


def exp2_slope(t: mp.mpf) -> mp.mpf:
    return mp.ln2 * mp.hyp1f1(1, 2, t * mp.ln2)


def log_remainder(t: mp.mpf) -> mp.mpf:
    return 2 * mp.hyp2f1(1, 1.5, 2.5, t) / 3


def scaled_normal_tail(t: mp.mpf) -> mp.mpf:
    x = 5 * (1 + t) / (1 - t)
    return mp.ncdf(-x) * mp.exp(x * x / 2) * (1 + x)


def quantile_ratio(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.re(mp.sqrt(2) * mp.erfinv(x) / x)


APPROXIMATIONS = (
    Approximation(
        "exp_remainder",
        "(exp(t) - 1 - t) / t^2 for |t| <= log(2) / 2.",
        exp_remainder,
        (-0.3466, 0.3466),
        (2e-7, 2e-16),
    ),
    Approximation(
        "exp2_slope",
        "(2^t - 1) / t for |t| <= 1 / 2.",
        exp2_slope,
        (-0.5, 0.5),
        (5e-7, 2e-16),
    ),
    Approximation(
        "log_remainder",
        "(2 atanh(s) - 2 s) / s^3 at t = s^2, for |s| <= 3 - sqrt(8).",
        log_remainder,
        (0, 0.02944),
        (1e-6, 2e-15),
    ),
    Approximation(
        "scaled_normal_tail",
        "Phi(-x) exp(x^2 / 2) (1 + x) at t = (x - 5) / (x + 5), for x >= 0.",
        scaled_normal_tail,
        (-1, 0.999999),
        (4e-8, 8e-17),
    ),
    Approximation(
        "central_quantile_ratio",
        "sqrt(2) erfinv(x) / x at t = -log(1 - x^2) - 5 / 2, for |t| <= 5 / 2.",
        lambda t: quantile_ratio(t + 2.5),
        (-2.5, 2.5),
        (6e-8, 1e-16),
    ),
    Approximation(
        "outer_quantile_ratio",
        "The same at t = sqrt(-log(1 - x^2)) - 7 / 2, for -1.27 <= t <= 1.14.",
        lambda t: quantile_ratio((t + 3.5) ** 2),
        (-1.27, 1.14),
        (2e-7, 4e-16),
    ),
)


def shortest_fit(approximation: Approximation, tolerance: float) -> list[float]:
    """Coefficients, constant first, of the shortest Chebyshev fit that meets the tolerance."""
    for terms in range(2, 48):
        coefficients, error = mp.chebyfit(
            approximation.function, approximation.interval, terms, error=True, asc=True
        )
        if error < tolerance:
            return [float(c) for c in coefficients]
    raise SystemExit(f"{approximation.name} does not converge")


def main() -> None:
    print("// Near-minimax polynomials, written by scripts/fit_polynomials.py.")
    print('#pragma once\n\n#include "math/number.hpp"\n\nnamespace cuelbo::kernels {\n')
    for approximation in APPROXIMATIONS:
        single, double = (shortest_fit(approximation, t) for t in approximation.tolerances)
        print(f"/// {approximation.comment}")
        print(f"template <class V> CUELBO_INLINE V {approximation.name}(V t) {{")
        print("if constexpr (kIsSingle<V>) {")
        print(f"return horner(t, {', '.join(f'{c:.9g}' for c in single)});")
        print("} else {")
        print(f"return horner(t, {', '.join(map(repr, double))});")
        print("}}\n")
    print("}  // namespace cuelbo::kernels")


if __name__ == "__main__":
    main()
