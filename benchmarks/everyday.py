#!/usr/bin/env python3
"""Times and checks ordinary array code in weft, beside the fastest of JAX, PyTorch and NumPy."""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
MEAN, WORST = 2.0, 0.8  # the least speed-up over the fastest peer: geometric mean, and any one case
KEEP_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "17000000000",
    "MALLOC_ARENA_MAX": "1",
}


def times(command: list[str | Path], environment: dict[str, str]) -> tuple[dict[str, float], str]:
    lines = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True
    ).stdout.splitlines()
    rows = [line.split() for line in lines if line.startswith("time ")]
    if not rows:
        sys.exit(f"no times from {command[0]} {command[1]}")
    return {row[1]: float(row[3]) for row in rows}, lines[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", help="the weft-conformance executable")
    parser.add_argument("--cases", default=HERE.parent / "tests/conformance/cases/everyday.jsonl")
    parser.add_argument("--jax", default=sys.executable, help="a Python that has JAX")
    parser.add_argument("--torch", default=sys.executable, help="a Python that has PyTorch")
    options = parser.parse_args()
    plain = {
        k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")
    }  # these can halve a peer
    weft, verdict = times([options.runner, "--time", options.cases], plain)
    jax, _ = times(
        [options.jax, HERE.parent / "tests/conformance/reference.py", "--time", options.cases],
        plain | KEEP_MEMORY,
    )
    eager, _ = times(
        [options.torch, HERE / "everyday_eager.py", options.cases], plain | KEEP_MEMORY
    )

    print(f"{'':28}{'weft ms':>10}{'JAX ms':>10}{'eager ms':>10}{'speed-up':>10}")
    speedups = {
        name: min(jax[name], eager.get(name, jax[name])) / ours for name, ours in weft.items()
    }
    for name in sorted(speedups, key=speedups.__getitem__):
        third = f"{eager[name] * 1e3:10.3g}" if name in eager else " " * 10
        row = f"{name.split('/')[1]:28}{weft[name] * 1e3:10.4g}{jax[name] * 1e3:10.4g}"
        print(f"{row}{third}{speedups[name]:9.2f}x")
    mean, behind = (
        statistics.geometric_mean(speedups.values()),
        sum(s < WORST for s in speedups.values()),
    )
    print(
        f"{mean:.2f}x the fastest peer (want {MEAN:g}x); {behind} under {WORST:g}x, "
        f"worst {min(speedups.values()):.2f}x; {verdict}"
    )
    return int(mean < MEAN or behind > 0 or not verdict.endswith(" 0 failed"))


if __name__ == "__main__":
    sys.exit(main())
