#!/usr/bin/env python3
"""Prints the coefficients in backends/src/kernel/ and ir/src/ops/. Needs SciPy and mpmath.

A kernel's polynomial minimises the largest error of the function that it is part of, on 2,000
Chebyshev points, by Lawson's reweighted least squares. Coefficients are rounded to f32 one at a
time, lowest first, and the rest are fitted again to absorb each rounding.
"""

import mpmath
import numpy as np
from scipy.special import erf, erfc, erfinv


def points(low, high):
    return low + (high - low) * (1 - np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)) / 2


def minimax(basis, target):
    norms = np.linalg.norm(basis, axis=0)
    weights = np.ones(len(target))
    for _ in range(100):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis / norms * root[:, None], target * root, rcond=None)[0]
        weights *= np.abs(basis / norms @ solution - target)
        weights /= weights.max()
    return solution / norms


def fit(name, terms, variable, target, weight):
    """Minimises |weight * (P(variable) - target)|."""
    basis = np.vander(variable, terms, increasing=True) * weight[:, None]
    residual = target * weight
    coefficients = []
    for i in range(terms):
        coefficients.append(np.float32(minimax(basis[:, i:], residual)[0]))
        residual = residual - basis[:, i] * float(coefficients[-1])
    listed = ", ".join(str(c) + "F" for c in coefficients)
    print(f"{name}: {{{listed}}}  error {np.abs(residual).max():.1e}")


def fit_odd(name, terms, f, high):
    """f(x) = x + x^3 P(x^2)"""
    x = points(1e-3, high)
    fit(name, terms, x * x, (f(x) - x) / x**3, x**3 / f(x))


def fit_mills_ratio(terms, dtype):
    """(x + 3) times the ratio is nearly a polynomial in (x - 3) / (x + 3), for all x >= 0."""
    mpmath.mp.dps = 80

    def target(t):
        x = 3 * (1 + t) / max(1 - t, 1e-18)
        return (x + 3) * mpmath.ncdf(-x) / mpmath.npdf(x)

    listed = ", ".join(str(dtype(c)) for c in mpmath.chebyfit(target, [-1, 1], terms)[::-1])
    print(f"Mills ratio, {dtype.__name__}: {{{listed}}}")


def fit_gamma_functions(log_gamma_terms, digamma_terms, dtype):
    """Each function over the distance from its zero, within 1/2 of 2 and of 3/2."""
    mpmath.mp.dps = 40
    zero = mpmath.findroot(mpmath.digamma, 1.46)

    def log_gamma(u):
        return mpmath.loggamma(2 + u) / u if abs(u) > 1e-20 else mpmath.digamma(2)

    def digamma(u):
        return mpmath.digamma(1.5 + u) / (1.5 + u - zero)

    for f, terms in ((log_gamma, log_gamma_terms), (digamma, digamma_terms)):
        listed = ", ".join(str(dtype(c)) for c in mpmath.chebyfit(f, [-0.5, 0.5], terms)[::-1])
        print(f"{f.__name__}, {dtype.__name__}: {{{listed}}}")


def main():
    r = points(-0.3467, 0.3467)
    fit("exp", 4, r, (np.expm1(r) - r) / r**2, r**2 / np.exp(r))
    fit("expm1", 5, r, (np.expm1(r) - r) / r**2, r**2 / np.expm1(r))
    fit_odd("tanh", 2, np.tanh, 0.1734)
    f = points(np.sqrt(0.5) - 1, np.sqrt(2) - 1)
    fit("log", 8, f, (np.log1p(f) - f) / f**2, f**2 / np.log1p(f))

    fit_odd("sin", 3, np.sin, 0.82)
    r = points(1e-3, 0.82)
    fit("cos", 4, r * r, (np.cos(r) - 1) / r**2, r**2 / np.cos(r))
    fit_odd("tan", 7, np.tan, 0.82)
    fit_odd("atan", 8, np.arctan, 1)

    x = points(1e-3, 1)
    fit("erf near", 6, x * x, erf(x) / x - 1, x / erf(x))
    x = points(1, 4)
    fit("erf far", 6, x - 1, np.log(erfc(x)), erfc(x) / erf(x))
    w = points(1e-6, 5)
    ratio = erfinv(np.sqrt(-np.expm1(-w))) / np.sqrt(-np.expm1(-w))
    fit("erf_inv centre", 10, w, ratio, 1 / ratio)
    w = points(5, 16)
    ratio = erfinv(np.sqrt(-np.expm1(-w))) / np.sqrt(-np.expm1(-w))
    fit("erf_inv tail", 9, np.sqrt(w) - 3, ratio, 1 / ratio)

    fit_mills_ratio(11, np.float32)
    fit_mills_ratio(26, np.float64)
    fit_gamma_functions(9, 10, np.float32)
    fit_gamma_functions(19, 22, np.float64)


if __name__ == "__main__":
    main()
