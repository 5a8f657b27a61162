#!/usr/bin/env python3
"""Times the benchmark workloads in a peer library (JAX or PyTorch)."""

import argparse
import ctypes
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

type Result = dict[str, Any]
type Runners = dict[str, Callable[[], Result]]

MIN_SAMPLES = 5
MIN_SAMPLE_SECONDS = 1e-3  # shorter calls are timed in batches
FUSE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"


def keep_freed_memory() -> None:
    """Stops glibc from returning memory to the system, to be faulted in again by every call."""
    m_trim_threshold, m_mmap_max, m_arena_max = -1, -4, -8
    mallopt = ctypes.CDLL("libc.so.6").mallopt
    mallopt(m_trim_threshold, -1)
    mallopt(m_mmap_max, 0)
    mallopt(m_arena_max, 1)


def steady_seconds(call: Callable[[], Any], budget: float) -> list[float]:
    """Seconds per call, sampled for `budget` seconds after one more warm-up call."""

    def sample(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - start) / repeats

    repeats = 1
    while sample(repeats) * repeats < MIN_SAMPLE_SECONDS:
        repeats *= 2
    samples: list[float] = []
    deadline = time.perf_counter() + budget
    while len(samples) < MIN_SAMPLES or time.perf_counter() < deadline:
        samples.append(sample(repeats))
    return samples


def measure(
    call: Callable[[], Any], leaves: Callable[[Any], Iterable[Any]], budget: float
) -> Result:
    """Times a blocking `call`. The checksums are those of its first result."""
    start = time.perf_counter()
    output = call()
    first = time.perf_counter() - start
    sums = [float(np.abs(np.array(leaf, dtype=np.float64)).sum()) for leaf in leaves(output)]
    del output
    samples = steady_seconds(call, budget)
    median = statistics.median(samples)
    return {
        "compile_s": max(first - median, 0.0),
        "steady_s": median,
        "min_s": min(samples),
        "samples": len(samples),
        "checksum": sum(sums),
        "leaf_checksums": sums,
    }


def jax_runners(budget: float, device: str) -> tuple[str, Runners]:
    os.environ.update(JAX_PLATFORMS=device, JAX_DEFAULT_MATMUL_PRECISION="highest")
    import jax

    import science
    import workloads

    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_threefry_partitionable", True)

    def prepare(build: Callable[[], workloads.Case]) -> tuple[workloads.Case, Any]:
        case = build()
        jax.block_until_ready(case.args)
        jax.clear_caches()
        return case, jax.jit(case.fn, donate_argnums=(0,) if case.stateful else ())

    def run(build: Callable[[], workloads.Case]) -> Result:
        case, fn = prepare(build)
        args = list(case.args)
        # Timed apart from the first call, which for a long workload is all noise.
        cost = time_compiling(case, fn)

        def call() -> Any:
            output = fn(*args)
            if case.stateful:
                args[0] = output[0]
            if isinstance(output, jax.Array):  # the tree walk would show in tiny_call
                return output.block_until_ready()
            return jax.block_until_ready(output)

        return measure(call, jax.tree.leaves, budget) | cost

    def compile_only(build: Callable[[], workloads.Case]) -> Result:
        return time_compiling(*prepare(build))

    def time_compiling(case: workloads.Case, fn: Any) -> Result:
        start = time.perf_counter()
        lowered = fn.lower(*case.args)
        traced = time.perf_counter()
        compiled = lowered.compile()
        return {
            "compile_s": time.perf_counter() - start,
            "trace_s": traced - start,
            "temp_bytes": compiled.memory_analysis().temp_size_in_bytes,
        }

    def run_wide(build: Callable[[], workloads.Case]) -> Result:
        with jax.enable_x64(True):
            return run(build)

    runners: Runners = {name: partial(run, build) for name, build in workloads.WORKLOADS.items()}
    runners |= {name: partial(run_wide, build) for name, build in science.WORKLOADS.items()}
    runners |= {name: partial(compile_only, b) for name, b in workloads.COMPILE_ONLY.items()}
    return jax.__version__, runners


def torch_runners(budget: float, device: str) -> tuple[str, Runners]:
    import torch

    import torch_workloads

    if device == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # as for its products, and for weft's and JAX's

    def waiting(call: Callable[[], Any]) -> Callable[[], Any]:
        def call_and_wait() -> Any:
            output = call()
            torch.cuda.synchronize()
            return output

        return call_and_wait if device == "cuda" else call

    def leaves(output: Any) -> list[np.ndarray]:
        if isinstance(output, torch.Tensor):
            return [output.detach().cpu().numpy()]
        return [leaf for item in output for leaf in leaves(item)]

    def run(build: Callable[..., Any], compiled: bool) -> Result:
        torch.manual_seed(0)
        if compiled:
            torch.compiler.reset()
        with torch.device(device):  # only here, since it slows every op that it sees
            call = build(torch.compile if compiled else lambda f: f)
        return measure(waiting(call), leaves, budget)

    runners: Runners = {}
    for name, build in torch_workloads.WORKLOADS.items():
        runners[name] = partial(run, build, compiled=False)
        if name not in torch_workloads.EAGER_ONLY:
            runners[f"{name}:compiled"] = partial(run, build, compiled=True)
    return torch.__version__, runners


def describe(result: Result) -> str:
    formats = {
        "compile_s": "compile {:7.3f} s",
        "steady_s": "steady {:10.7f} s",
        "temp_bytes": "temp {:>14,} B",
        "checksum": "checksum {:.10g}",
        "error": "FAILED: {}",
    }
    return "  ".join(text.format(result[key]) for key, text in formats.items() if key in result)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", choices=("jax", "torch"), required=True)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--only", help="comma-separated workload names (default: all)")
    parser.add_argument("--json", type=Path, metavar="OUT", help="file to write the results to")
    parser.add_argument("--seconds", type=float, default=1.0, help="timing budget per workload")
    parser.add_argument("--keep-memory", action="store_true", help="keep freed memory (glibc)")
    parser.add_argument("--fuse-loops", action="store_true", help="JAX: one kernel for each loop")
    options = parser.parse_args()

    if options.keep_memory:
        keep_freed_memory()
    if options.fuse_loops:
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {FUSE_LOOPS}".strip()

    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = empty_cache
        load = jax_runners if options.peer == "jax" else torch_runners
        version, runners = load(options.seconds, options.device)
        names = options.only.split(",") if options.only else list(runners)
        if unknown := [name for name in names if name not in runners]:
            parser.error(f"unknown workload {', '.join(unknown)}; choose from {', '.join(runners)}")

        results: dict[str, Result] = {}
        report = {
            "peer": options.peer,
            "version": version,
            "device": options.device,
            "keep_memory": options.keep_memory,
            "fuse_loops": options.fuse_loops,
            "results": results,
        }
        for name in names:
            try:
                results[name] = runners[name]()
            except Exception as error:  # one failure should not cost the other measurements
                results[name] = {"error": f"{type(error).__name__}: {error}"}
            print(f"{name:26}{describe(results[name])}", flush=True)
            if options.json:
                options.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(any("error" in result for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
