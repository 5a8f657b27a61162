#!/usr/bin/env python3
"""Prints weft's time for single ops outside jit, as a multiple of NumPy's."""

import argparse
import csv
import subprocess
import timeit

import numpy as np


def numpy_seconds(expression: str, side: int) -> float:
    x = np.random.default_rng(0).random((side, side), dtype=np.float32)
    names = {"x": x, "y": x + 1, "row": x[0], "exp": np.exp, "matmul": np.matmul}
    # The ufuncs themselves, which are faster than the functions around them.
    names |= {"sum": np.add.reduce, "max": np.maximum.reduce}
    timer = timeit.Timer(expression.replace("sum(x)", "sum(x, None)"), globals=names)
    calls = int(1e-3 / (timer.timeit(3) / 3)) + 1
    return min(timer.repeat(20, calls)) / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the weft-eager-bench executable")
    output = subprocess.check_output([parser.parse_args().program], text=True)
    table: dict[str, dict[int, float]] = {}
    for expression, side, seconds in csv.reader(output.splitlines()):
        ratio = float(seconds) / numpy_seconds(expression, int(side))
        table.setdefault(expression, {})[int(side) ** 2] = ratio
    sizes = list(next(iter(table.values())))
    print("| Elements |", " | ".join(f"{size:,}" for size in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for expression, ratios in table.items():
        print(f"| `{expression}` |", " | ".join(f"{ratio:.1f}" for ratio in ratios.values()), "|")


if __name__ == "__main__":
    main()
