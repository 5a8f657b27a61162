"""Writes tests/io/fixtures/{matrices,special}.npz: mpmath's values on hard inputs, as f64.

    python tests/science/make_cases.py

Case OP.NAME has its operands OP.NAME.0, .1, ..., and its result OP.NAME.y. A matrix case also has
.condition, by which a stable algorithm may magnify its rounding. A special function has a case of
f32 operands and one of f64 operands.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import mpmath as mp
import numpy as np
import scipy.linalg

FIXTURES = Path(__file__).parents[1] / "io" / "fixtures"
POINTS = 120
random = np.random.default_rng(0)

type MatrixCase = tuple[str, list[np.ndarray], mp.matrix, float]


def exact(a: np.ndarray) -> mp.matrix:
    return mp.matrix(a.tolist())


def with_values(rows: int, columns: int, values: np.ndarray, symmetric: bool = False) -> np.ndarray:
    u = np.linalg.qr(random.normal(size=(rows, len(values))))[0]
    v = u if symmetric else np.linalg.qr(random.normal(size=(columns, len(values))))[0]
    a = (u * values) @ v.T
    return (a + a.T) / 2 if symmetric else a


def square_cases(n: int) -> Iterator[MatrixCase]:
    noise = random.normal(size=(n, n))
    shift = np.roll(np.eye(n), 1, axis=1)
    plain = with_values(n, n, np.linspace(1, 2, n))
    matrices = {
        "ill": (with_values(n, n, np.logspace(0, -9, n)), 1e9),
        "pivots": (shift + 1e-20 * noise, 1),
        "scaled": (np.logspace(-100, 100, n)[:, None] * (noise + 2 * n * np.eye(n)), 10),
        "complex": (plain + 0.1j * noise / n, 3),
    }
    for name, (a, condition) in matrices.items():
        b = a @ random.normal(size=(n, 2))
        yield f"solve.{name}{n}", [a, b], exact(a) ** -1 * exact(b), condition
        yield f"det.{name}{n}", [a], mp.matrix([mp.det(exact(a))]), condition
    for name, scale in {"huge": 1e300, "tiny": 1e-300}.items():
        a = plain * scale
        yield f"inv.{name}{n}", [a], (exact(a) / scale) ** -1 / scale, 2
        size = mp.log(abs(mp.det(exact(a) / scale))) + n * mp.log(scale)
        yield f"logabsdet.{name}{n}", [a], mp.matrix([size]), 1


def hermitian_cases(n: int) -> Iterator[MatrixCase]:
    ill = with_values(n, n, np.logspace(0, -10, n), symmetric=True)
    yield f"cholesky.ill{n}", [ill], mp.cholesky(exact(ill)), 1e5
    units = np.logspace(-20, 20, n)
    scaled = np.outer(units, units) * with_values(n, n, np.linspace(1, 2, n), symmetric=True)
    yield f"cholesky.scaled{n}", [scaled], mp.cholesky(exact(scaled)), 2
    wilkinson = np.diag(abs(np.arange(n) - n // 2)) + np.eye(n, k=1) + np.eye(n, k=-1)
    tied = with_values(n, n, np.arange(n) // 2 - 1.0, symmetric=True)
    matrices = {"ill": ill, "close": wilkinson, "tied": tied, "huge": tied * 1e300}
    for name, a in (matrices | {"tiny": tied * 1e-300}).items():
        yield f"eigvalsh.{name}{n}", [a], mp.eigsy(exact(a), eigvals_only=True), 1


def oblong_cases(rows: int, columns: int) -> Iterator[MatrixCase]:
    size, n = f"{rows}x{columns}", min(rows, columns)
    ill = with_values(rows, columns, np.logspace(0, -14, n))
    for name, a in {"ill": ill, "huge": ill * 1e300, "tiny": ill * 1e-280}.items():
        yield f"svdvals.{name}{size}", [a], mp.svd_r(exact(a), compute_uv=False), 1
    # A product of integers has its rank exactly.
    left, right = random.integers(-3, 4, (rows, n // 2)), random.integers(-3, 4, (n // 2, columns))
    a, b = (left @ right).astype(float), random.normal(size=(rows, 2))
    f, g = exact(left), exact(right)
    inverse = g.T * (g * g.T) ** -1 * (f.T * f) ** -1 * f.T
    values = scipy.linalg.svdvals(a)
    condition = values[0] / values[n // 2 - 1]
    yield f"pinv.deficient{size}", [a], inverse, condition
    yield f"lstsq.deficient{size}", [a, b], inverse * exact(b), condition**2


def exponential_cases() -> Iterator[MatrixCase]:
    matrices = {
        "hump": (np.array([[-49.0, 24], [-64, 31]]), 500),
        "nilpotent": (np.diag([6.0, 6, 6], 1), 1),
        # Its condition is above 1e8, but six squarings suffice.
        "overscaled": (np.array([[1, 1e8], [0, -1]]), 2**6),
        "rotation": (np.array([[0, 100.0], [-100, 0]]), 100),
        "tiny": (1e-30 * random.normal(size=(3, 3)), 1),
        "dense": (random.normal(size=(12, 12)), 10),
        "complex": (1j * with_values(5, 5, np.arange(5.0), symmetric=True), 4),
        "scalar": (np.array([[-700.0]]), 700),
    }
    for name, (a, condition) in matrices.items():
        yield f"expm.{name}", [a], mp.expm(exact(a)), condition


def matrix_arrays() -> dict[str, np.ndarray]:
    cases = [*exponential_cases()]
    for n in (1, 3, 7, 19):
        cases += [*square_cases(n), *hermitian_cases(n)]
    for shape in ((4, 4), (9, 4), (5, 11), (22, 18)):
        cases += oblong_cases(*shape)
    arrays: dict[str, np.ndarray] = {}
    for name, operands, y, condition in cases:
        arrays |= {f"{name}.{i}": x for i, x in enumerate(operands)}
        values = np.array(y.tolist(), complex)
        arrays[f"{name}.y"] = values if np.iscomplexobj(operands[0]) else values.real
        arrays[f"{name}.condition"] = np.array(float(condition))
    return arrays


def spread(low: float, high: float) -> np.ndarray:
    return random.uniform(low, high, POINTS)


def decades(low: float, high: float) -> np.ndarray:
    return 10 ** spread(low, high)


def ndtri(p: mp.mpf) -> mp.mpf:
    if p > 0.5:
        return -ndtri(1 - p)
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)))


def erfcx(x: mp.mpf) -> mp.mpf:
    return mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi) if x > 9 else mp.erfc(x) * mp.exp(x * x)


def gamma_mass(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    return x**a * mp.exp(-x) / mp.gamma(a + 1) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)


def beta_mass(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    if x * (a + b) > a:
        return 1 - beta_mass(b, a, 1 - x)
    series = mp.hyper([a + b, 1], [a + 1], x, maxterms=10**7)
    return x**a * (1 - x) ** b / a / mp.beta(a, b) * series


def special_cases(top: int) -> dict[str, tuple[Callable[..., mp.mpf], list[list[np.ndarray]]]]:
    """Each function, with the parts of each of its operands. The dtype reaches 10^top."""
    tail = np.sqrt(2.3 * top)
    positive = [spread(0, 3), spread(3, 30), decades(-top / 5, top / 5)]
    both = [spread(-3, 3), spread(-40, 40), decades(-top, top), -decades(-top, top)]
    chances = [spread(0, 1), decades(-top, 0), 1 - decades(-7, 0)]
    shapes, others = decades(0, 4), decades(0, 4)
    mean = shapes / (shapes + others)
    near_mean = mean + spread(-4, 4) * np.sqrt(mean * (1 - mean) / (shapes + others))
    gammas = [
        [decades(-4, 1.5), shapes],
        [decades(-4, 1.5), abs(shapes + spread(-7, 7) * np.sqrt(shapes))],
    ]
    betas = [
        [decades(-2, 1.3), shapes],
        [decades(-2, 1.3), others],
        [spread(0, 1), near_mean.clip(1e-3, 1 - 1e-3)],
    ]
    return {
        "lgamma": (lambda x: mp.loggamma(x).real, [[*positive, decades(0, top - 3)]]),
        "lgamma_negative": (lambda x: mp.loggamma(x).real, [[spread(-2, 0), spread(-30, 0)]]),
        "digamma": (mp.digamma, [positive]),
        "digamma_negative": (mp.digamma, [[spread(-2, 0), spread(-30, 0)]]),
        "polygamma1": (lambda x: mp.psi(1, x), [[*positive, spread(-30, 0)]]),
        "polygamma3": (lambda x: mp.psi(3, x), [[*positive, spread(-30, 0)]]),
        "erfc": (mp.erfc, [[spread(-3, 3), spread(0, tail)]]),
        "erfcx": (erfcx, [[spread(-3, 3), spread(-tail, 30), decades(-top, top)]]),
        "ndtr": (mp.ncdf, [[spread(-4, 6), spread(-1.4 * tail, 0)]]),
        "log_ndtr": (
            lambda x: mp.log(mp.ncdf(x)),
            [[spread(-4, 4), spread(0, 1.4 * tail), -decades(0, 15)]],
        ),
        "ndtri": (ndtri, [chances]),
        "logit": (lambda p: mp.log(p / (1 - p)), [chances]),
        "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [both]),
        "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [both]),
        "asinh": (mp.asinh, [both]),
        "acosh": (mp.acosh, [[1 + decades(-6, 1), decades(0, top)]]),
        "atanh": (mp.atanh, [chances]),
        "gammainc": (gamma_mass, gammas),
        "gammaincc": (lambda a, x: 1 - gamma_mass(a, x), gammas),
        "betainc": (beta_mass, betas),
    }


def special_arrays() -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for dtype, top in (("float32", 36), ("float64", 300)):
        for op, (f, parts) in special_cases(top).items():
            operands = [np.concatenate(x).astype(dtype) for x in parts]
            arrays |= {f"{op}.{dtype}.{i}": x for i, x in enumerate(operands)}
            points = zip(*(x.tolist() for x in operands), strict=True)
            arrays[f"{op}.{dtype}.y"] = np.array([float(f(*map(mp.mpf, x))) for x in points])
    return arrays


def main() -> None:
    mp.mp.dps = 340
    np.savez_compressed(FIXTURES / "matrices.npz", allow_pickle=False, **matrix_arrays())
    np.savez_compressed(FIXTURES / "special.npz", allow_pickle=False, **special_arrays())


if __name__ == "__main__":
    main()
