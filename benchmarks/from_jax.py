#!/usr/bin/env python3
"""Times weft.jit: beside jax.jit on jax_programs.py, or beside the C++ ports of the workloads."""

import argparse
import math
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

import compare
import run_peers
import weft

ROUNDS = 3
SPEEDUP = 3  # over jax.jit, by geometric mean
SLACK, ALLOWANCE = 1.15, 20e-6  # over the time of a C++ port


def caller(jitted: Any, args: tuple[Any, ...], stateful: bool = False) -> Callable[[], Any]:
    given = list(args)

    def call() -> Any:
        output = jitted(*given)
        if stateful:
            given[0] = output[0]
        return output

    return call


def checksum(output: Any) -> float:
    return sum(float(np.abs(np.asarray(x, np.float64)).sum()) for x in jax.tree.leaves(output))


def best_seconds(call: Callable[[], Any]) -> float:
    return min(run_peers.steady_seconds(call, 0.1))


def against_jax(names: list[str]) -> list[str]:
    from jax_programs import PROGRAMS

    print(f"{'':22}{'weft ms':>10}{'JAX ms':>10}{'speed-up':>10}{'first calls, s':>18}")
    speedups = {}
    for name in names or PROGRAMS:
        fun, args = PROGRAMS[name]()
        ours, theirs = caller(weft.jit(fun), args), caller(jax.jit(fun), args)
        calls = [ours, lambda: jax.block_until_ready(theirs())]  # noqa: B023
        first = [seconds_once(call) for call in calls]
        best = np.min([[best_seconds(call) for call in calls] for _ in range(ROUNDS)], axis=0)
        speedups[name] = best[1] / best[0]
        times = f"{1e3 * best[0]:10.3g}{1e3 * best[1]:10.3g}"
        print(f"{name:22}{times}{speedups[name]:9.2f}x{first[0]:10.2f}{first[1]:8.2f}", flush=True)
    mean = statistics.geometric_mean(speedups.values())
    print(f"geometric mean {mean:.2f}x, against JAX {jax.__version__}")
    return [name for name, speedup in speedups.items() if speedup < 1] + ["the mean"] * (
        mean < SPEEDUP
    )


def seconds_once(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def against_ports(names: list[str], bench: Path) -> list[str]:
    import science
    import workloads

    builders = workloads.WORKLOADS | science.WORKLOADS
    print(f"{'':22}{'Python ms':>10}{'C++ ms':>10}{'ratio':>10}")
    missed = []
    for name in names or [name for name in builders if not name.endswith("_rbg")]:
        with jax.enable_x64(name in science.WORKLOADS):
            case = builders[name]()
            call = caller(
                weft.jit(case.fn, donate_argnums=[0] * case.stateful), case.args, case.stateful
            )
            total, ours = checksum(call()), best_seconds(call)
            port = compare.run_weft(bench, {name}, "cpu", "--benchmark_min_time=0.05")[name]
            ours = min(ours, best_seconds(call))
        times = f"{1e3 * ours:10.4g}{1e3 * port['steady_s']:10.4g}"
        print(f"{name:22}{times}{ours / port['steady_s']:9.2f}x", flush=True)
        if not math.isclose(
            total, port["checksum"], rel_tol=compare.TARGETS.get(name, compare.Target(1)).tolerance
        ):
            missed.append(f"{name}'s checksum")
        if ours > SLACK * port["steady_s"] + ALLOWANCE:
            missed.append(name)
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--ports", type=Path, metavar="WEFT-BENCH", help="compare with this program"
    )
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    os.environ["WEFT_CACHE"] = "0"
    run_peers.keep_freed_memory()
    jax.config.update("jax_enable_x64", True)
    missed = (
        against_ports(options.names, options.ports) if options.ports else against_jax(options.names)
    )
    print("Missed:", ", ".join(missed) or "nothing")
    return int(bool(missed))


if __name__ == "__main__":
    raise SystemExit(main())
