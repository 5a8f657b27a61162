#!/usr/bin/env python3
"""Prints the coefficients of the f64 functions in backends/src/kernel/wide/. Needs mpmath.

Each polynomial is a weighted least-squares fit on Chebyshev points, which is nearly minimax. Its
first two coefficients are rounded one at a time, and the rest are fitted again to absorb that.
"""

from collections.abc import Callable
from typing import Any

from mpmath import mp

mp.dps = 60
Function = Callable[[Any], Any]
POINTS = 64


def fit(name: str, terms: int, low: float, high: float, target: Function, weight: Function) -> None:
    """Minimises |weight * (P - target)| between low and high."""
    xs = [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / POINTS / 2) ** 2 for i in range(POINTS)]
    weights = [weight(x) for x in xs]
    residual = mp.matrix([w * target(x) for x, w in zip(xs, weights, strict=True)])
    basis = mp.matrix([[w * x**k for k in range(terms)] for x, w in zip(xs, weights, strict=True)])
    coefficients: list[float] = []
    for kept in (1, 1, terms):
        for value in list(mp.qr_solve(basis[:, len(coefficients) :], residual)[0])[:kept]:
            residual -= basis[:, len(coefficients)] * float(value)
            coefficients.append(float(value))
    listed = ", ".join(map(repr, coefficients))
    print(f"{name}: {{{listed}}}  error {float(max(map(abs, residual))):.1e}")


def fit_odd(name: str, terms: int, f: Function, high: float) -> None:
    """f(x) = x + x^3 P(x^2)"""

    def ratio(z: Any) -> Any:
        return f(mp.sqrt(z)) / mp.sqrt(z)

    fit(name, terms, 0, high**2, lambda z: (ratio(z) - 1) / z, lambda z: z / ratio(z))


def erf_inv_ratio(w: Any) -> Any:
    """erf_inv(x) / x, where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def fit_erf_inv() -> None:
    first, second = mp.sqrt(mp.pi) / 2, mp.pi**1.5 / 24
    fit(
        "erf_inv centre",
        23,
        -3.125,
        3.125,
        lambda t: (erf_inv_ratio(t + 3.125) - first - second * (t + 3.125)) / (t + 3.125) ** 2,
        lambda t: (t + 3.125) ** 2 / erf_inv_ratio(t + 3.125),
    )
    for name, terms, centre, low, high in (
        ("tail", 21, 3.25, -0.76, 0.76),
        ("far", 19, 5, -1, 1.01),
    ):

        def excess(t: Any, centre: float = centre) -> Any:
            return erf_inv_ratio((t + centre) ** 2) - (t + centre)

        fit(f"erf_inv {name}", terms, low, high, excess, lambda _: 1 / 3)


def main() -> None:
    fit("exp", 10, -0.3467, 0.3467, lambda r: (mp.expm1(r) - r - r**2 / 2) / r**3, lambda r: r**2)
    fit_odd("tanh", 12, mp.tanh, 0.625)
    fit_odd("atanh", 7, mp.atanh, 0.1716)
    fit(
        "atanh for pow",
        8,
        0,
        0.1716**2,
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2,
    )
    fit_odd("sin", 6, mp.sin, 0.786)
    fit("cos", 6, 0, 0.786**2, lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, lambda z: z**2)
    fit_odd("atan", 12, mp.atan, 0.5)
    fit("erf near", 13, 0, 1, lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda _: 1)
    fit("erf far", 18, 0, 5, lambda t: mp.log(mp.erfc(t + 1)), lambda t: mp.erfc(t + 1) + 1e-14)
    fit_erf_inv()


if __name__ == "__main__":
    main()
