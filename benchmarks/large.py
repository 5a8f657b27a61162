#!/usr/bin/env python3
"""Prints weft's time for one large factorisation or FFT beside SciPy's, and its gradient's cost."""

import argparse
import os
import subprocess
import timeit
from collections.abc import Callable

import numpy as np
import scipy.fft
import scipy.linalg

OPS: dict[str, Callable[[np.ndarray], object]] = {
    "cholesky": lambda a: scipy.linalg.cholesky(a, lower=True, check_finite=False),
    "solve": lambda a: scipy.linalg.solve(a, a[0], check_finite=False),
    "qr": lambda a: scipy.linalg.qr(a, check_finite=False),
    "eigh": lambda a: scipy.linalg.eigh(a, check_finite=False, driver="evd"),
    "svd": lambda a: scipy.linalg.svd(a, check_finite=False),
    "fft": lambda x: scipy.fft.fft(x, workers=-1),
    "rfft": lambda x: scipy.fft.rfft(x, workers=-1),
}
ROUNDS = 2


def operand(name: str, n: int) -> np.ndarray:
    random = np.random.default_rng(0)
    if name.endswith("fft"):
        return random.normal(size=n) * (1 + 2j if name == "fft" else 1)
    a = random.normal(size=(n, n))
    return a @ a.T + np.eye(n) if name in ("cholesky", "eigh") else a


def compare(program: str, name: str, n: int) -> None:
    x = operand(name, n)
    timer = timeit.Timer(lambda: OPS[name](x))
    ours, theirs = [], []
    for _ in range(ROUNDS):
        output = subprocess.check_output(
            [program, name, str(n)], text=True, env=os.environ | {"WEFT_CACHE": "0"}
        )
        ours.append([float(field) for field in output.split(",")])
        theirs += timer.repeat(int(0.5 / timer.timeit(1)) + 1, 1)
    seconds, compile_seconds, scratch = np.min(ours, axis=0)
    print(
        f"| `{name}` | {n:,} | {1e3 * seconds:.3g} | {1e3 * min(theirs):.3g} "
        f"| {seconds / min(theirs):.2f} | {compile_seconds:.2f} | {scratch / x.nbytes:.1f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the weft-large-bench executable")
    parser.add_argument("ops", nargs="*", help=f"some of {', '.join(OPS)}")
    arguments = parser.parse_args()
    print(
        "| Op | Size | weft, ms | SciPy, ms | Ratio "
        "| Gradient's compile, s | Its scratch, in operands |"
    )
    print("|---" * 7 + "|")
    for name in arguments.ops or OPS:
        for n in (2**20, 100_003) if name.endswith("fft") else (100, 1000):
            compare(arguments.program, name, n)


if __name__ == "__main__":
    main()
