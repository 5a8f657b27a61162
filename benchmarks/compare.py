#!/usr/bin/env python3
"""Runs weft-bench beside JAX, checks that both did the same work, and holds weft to its targets."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

Results = dict[str, dict[str, Any]]


class Target(NamedTuple):
    speedup: float  # over JAX at its best setting
    tolerance: float = 1e-4  # of the checksum, relative


CORE = {
    "audio_scan": Target(2),
    "audio_scan_rng": Target(2.4),
    "audio_scan_grad": Target(8),
    "audio_scan_grad_100k": Target(17, 1e-3),
    "gru_scan_grad": Target(2),
    "gru_vmap_grad": Target(3.5),
    "s5_grad": Target(3.2, 1e-3),
    "dropout_vmap": Target(2.5),
    "dropout_vmap_off": Target(1.15),
    "dropout_vmap_philox": Target(1.9, 2e-2),  # the two lay out Philox's counters differently
    "dropout_flat": Target(2.5),
    "rng_vmap": Target(7, 1e-9),
    "rng_vmap_short": Target(11, 1e-9),
    "rng_flat": Target(7, 1e-9),
    "rng_vmap_normal": Target(5.5, 1e-5),
    "decode": Target(3, 1e-6),
    "gpt2_step": Target(1.45),
    "gpt2_step_unrolled": Target(1.4),
    "per_example_grad": Target(15),
    "rl_rollout": Target(7),
    "hmc_chains": Target(4.3),
    "layernorm_grad": Target(2.7),
    "softmax_grad": Target(1.3),
    "tiny_call": Target(20, 1e-6),
}
SCIENCE = {
    "kalman_grad": Target(12, 1e-8),
    "kalman_vmap_grad": Target(15, 1e-8),
    "ilqr": Target(6, 1e-8),
    "stiff_vmap": Target(30, 1e-8),
    "solve_vmap_grad": Target(20),
    "svd_vmap": Target(15),
    "gp_grad": Target(2, 1e-8),
    "stft_loss_grad": Target(2),
    "spectral_pde_grad": Target(3, 1e-8),
    "counts_grad": Target(4, 1e-8),
    "gamma_poisson_vmap": Target(10, 1e-2),
}
TARGETS = CORE | SCIENCE
GPU_SPEEDUPS = {"audio_scan": 10, "rl_rollout": 5}  # and 1 for the rest
FASTER_WITH_FUSED_LOOPS = {name for name in TARGETS if "_scan" in name}
S5_200_CHECKSUM = 191702.9  # JAX's, with each layer checkpointed; too slow to rerun each time
BUDGETS = {"gru_scan_grad_1m": 64e6}  # the most scratch that each may take, in bytes
COMPILE_SPEEDUP = 8  # geometric mean over CORE, and over SCIENCE

# weft against itself: (figure, this, that, the most that this / that may be)
RATIOS = [
    ("steady_s", "audio_scan_grad_100k", "audio_scan_grad", 12),
    ("steady_s", "rng_vmap", "rng_flat", 1.1),
    ("steady_s", "rng_vmap_short", "rng_flat", 1.5),
    ("steady_s", "dropout_vmap", "dropout_flat", 1.1),
    ("steady_s", "dropout_vmap", "dropout_vmap_off", 1.5),
    ("steady_s", "dropout_vmap_philox", "dropout_vmap_off", 1.3),
    ("steady_s", "gpt2_step", "gpt2_step_unrolled", 1.05),
    ("compile_s", "s5_compile_scan_200", "s5_compile_scan_4", 1.2),
    ("compile_s", "s5_compile_loop_20", "s5_compile_loop_4", 1.6),
    ("steady_s", "s5_grad_200", "s5_grad", 100),
    ("scratch_bytes", "s5_grad_200", "s5_grad", 2),
]

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


def run_weft(program: Path, names: set[str], device: str, *flags: str) -> Results:
    pattern = f"--benchmark_filter=^({'|'.join(sorted(names))})(/|$)"
    command = [str(program), pattern, "--benchmark_format=json", "--benchmark_repetitions=3"]
    command += [*flags, "--device=cuda"] if device == "cuda" else flags
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    results: Results = {}
    for row in json.loads(output or '{"benchmarks": []}')["benchmarks"]:
        if row.get("aggregate_name") == "median":
            seconds = row["real_time"] * SECONDS[row["time_unit"]]
            results[row["run_name"].split("/")[0]] = row | {"steady_s": seconds}
    return results


def set_peer_environment() -> None:
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # these can halve a peer's speed
        os.environ.pop(name, None)


def run_jax(python: str, names: set[str], *flags: str) -> Results:
    if not names:
        return {}
    with tempfile.NamedTemporaryFile() as file:
        script = Path(__file__).with_name("run_peers.py")
        options = ["--peer", "jax", "--only", ",".join(sorted(names)), "--json", file.name, *flags]
        subprocess.run([python, script, *options], check=True, stdout=subprocess.DEVNULL)
        return json.load(file)["results"]


def keep_best(best: Results, results: Results) -> None:
    for name, result in results.items():
        kept = best.setdefault(name, result)
        for figure in result.keys() & {"steady_s", "compile_s"}:
            kept[figure] = min(kept[figure], result[figure])


def best_of_jax(names: set[str], device: str, python: str) -> Results:
    best = run_jax(python, names, "--keep-memory", "--device", device)
    loops = names & FASTER_WITH_FUSED_LOOPS if device == "cpu" else set()
    keep_best(best, run_jax(python, loops, "--keep-memory", "--fuse-loops"))
    return best


def against_jax(weft: Results, jax: Results, device: str) -> list[str]:
    """Prints a row for each workload and returns the shortfalls."""
    short = []
    print(f"{'':22}{'weft ms':>10}{'JAX ms':>10}{'speed-up':>10}{'target':>8}{'compile':>9}")
    for name, theirs in jax.items():
        ours, target = weft[name], TARGETS[name]
        if device == "cuda":
            target = target._replace(speedup=GPU_SPEEDUPS.get(name, 1))
        speedup = theirs["steady_s"] / ours["steady_s"]
        print(
            f"{name:22}{ours['steady_s'] * 1e3:10.4g}{theirs['steady_s'] * 1e3:10.4g}"
            f"{speedup:9.1f}x{target.speedup:7g}x{theirs['compile_s'] / ours['compile_s']:8.1f}x"
        )
        if not math.isclose(ours["checksum"], theirs["checksum"], rel_tol=target.tolerance):
            short.append(f"{name} checksum {ours['checksum']:.10g}, JAX {theirs['checksum']:.10g}")
        elif speedup < target.speedup:
            short.append(f"{name} {speedup:.1f}x < {target.speedup:g}x")
        if ours["scratch_bytes"] > max(1.25 * theirs["temp_bytes"], 10e6):
            short.append(f"{name} scratch {ours['scratch_bytes']:.3g} > {theirs['temp_bytes']:.3g}")
    for label, group in (("core", CORE), ("science", SCIENCE)):
        if group.keys() <= jax.keys():
            run, build = (
                statistics.geometric_mean(jax[name][figure] / weft[name][figure] for name in group)
                for figure in ("steady_s", "compile_s")
            )
            print(
                f"{label}, geometric mean: runs {run:.1f}x and compiles {build:.1f}x as fast as JAX"
            )
            if device == "cpu" and build < COMPILE_SPEEDUP:
                short.append(f"{label} compile {build:.1f}x < {COMPILE_SPEEDUP}x")
    return short


def against_itself(weft: Results) -> list[str]:
    short = []
    deep = weft.get("s5_grad_200")
    if deep and not math.isclose(deep["checksum"], S5_200_CHECKSUM, rel_tol=1e-3):
        short.append(f"s5_grad_200 checksum {deep['checksum']:.7g}, JAX {S5_200_CHECKSUM}")
    for name in sorted(BUDGETS.keys() & weft.keys()):
        scratch, budget = weft[name]["scratch_bytes"], BUDGETS[name]
        print(f"{name}, scratch_bytes: {scratch:.3g} (at most {budget:.3g})")
        if scratch > budget:
            short.append(f"{name} scratch {scratch:.3g} > {budget:.3g}")
    for figure, this, that, most in RATIOS:
        if this in weft and that in weft:
            ratio = weft[this][figure] / weft[that][figure]
            print(f"{this} / {that}, {figure}: {ratio:.2f} (at most {most:g})")
            if ratio > most:
                short.append(f"{this}/{that} {figure} {ratio:.2f} > {most:g}")
    return short


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the weft-bench executable")
    parser.add_argument("--only", help="comma-separated names, `core` or `science` (default: all)")
    parser.add_argument(
        "--jax", action="append", help="a Python that has JAX; one for each release"
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    options = parser.parse_args()
    set_peer_environment()

    every = set(TARGETS) | {name for _, this, that, _ in RATIOS for name in (this, that)}
    every |= BUDGETS.keys()
    groups = {None: every, "core": every - SCIENCE.keys(), "science": set(SCIENCE)}
    names = groups.get(options.only) or set(options.only.split(","))
    weft: Results = {}
    jax: Results = {}
    # The sides take turns. Each release of JAX is far slower than another on some workloads.
    for python in options.jax or [sys.executable]:
        keep_best(weft, run_weft(options.program.resolve(), names, options.device))
        keep_best(jax, best_of_jax(weft.keys() & TARGETS.keys(), options.device, python))
    short = [f"{name} is missing" for name in sorted(names - weft.keys())]
    short += against_jax(weft, jax, options.device) + against_itself(weft)
    print(f"{len(short)} short: {'; '.join(short)}" if short else "every target is met")
    return int(bool(short))


if __name__ == "__main__":
    sys.exit(main())
