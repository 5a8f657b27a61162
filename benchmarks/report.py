#!/usr/bin/env python3
"""Measures weft, JAX, PyTorch and vmap against loops, and writes the tables and charts for docs/.

Each side's raw results are saved as JSON beside the charts. A side that is not measured in this
run is read from there, and measuring some workloads replaces only those. Needs matplotlib.
"""

import argparse
import csv
import datetime
import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import compare
import report_charts
import report_tables
from compare import Results

HERE = Path(__file__).resolve().parent
COMPILE_ONLY = {
    "s5_compile_scan_4",
    "s5_compile_scan_200",
    "s5_compile_loop_4",
    "s5_compile_loop_20",
}
# Each workload with checkpoints, which only weft runs, and the shorter one that has none.
CHECKPOINTED = {"s5_grad_200": "s5_grad", "gru_scan_grad_1m": "gru_scan_grad"}

# For each workload that PyTorch has, its name there.
TORCH_NAMES = {
    "gru_scan_grad": "gru_scan_grad",
    "gru_vmap_grad": "gru_vmap_grad",
    "dropout_vmap": "dropout_vmap",
    "dropout_vmap_off": "dropout_flat_off",
    "dropout_flat": "dropout_flat",
    "gpt2_step": "gpt2_step",
    "gpt2_step_unrolled": "gpt2_step",
    "per_example_grad": "per_example_grad",
    "layernorm_grad": "layernorm_grad",
    "softmax_grad": "softmax_grad",
    "tiny_call": "tiny_call",
}


def output_of(*command: str | Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=env)
    return done.stdout.strip()


def cpu_info(field: str) -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        name, _, value = line.partition(":")
        if name.strip() == field:
            return value.strip()
    return ""


def hardware() -> str:
    return f"{len(os.sched_getaffinity(0))} CPUs of {cpu_info('model name') or platform.machine()}"


def version_of(python: str, package: str) -> str:
    return output_of(python, "-c", f"import {package}; print({package}.__version__)")


def torch_environment(python: str) -> dict[str, str]:
    """Without these, conda-forge's PyTorch may use narrow vectors, or none."""
    prefix = Path(output_of(python, "-c", "import sys; print(sys.prefix)"))
    env = os.environ | {"PYTHONPATH": str(HERE)}
    if "avx512f" in cpu_info("flags").split():
        env["OPENBLAS_CORETYPE"] = "SKYLAKEX"
    if (sleef := prefix / "lib" / "libsleef.so").exists():
        env |= {"TORCHINDUCTOR_VEC_ISA_OK": "1", "LD_PRELOAD": str(sleef)}
    return env


def best_of_torch(python: str, names: set[str]) -> Results:
    """For each workload that PyTorch has, the faster of its eager and compiled forms."""
    env = torch_environment(python)
    query = "import torch_workloads; print(*torch_workloads.EAGER_ONLY)"
    eager_only = output_of(python, "-c", query, env=env).split()
    forms = {
        name: [theirs] if theirs in eager_only else [theirs, f"{theirs}:compiled"]
        for name, theirs in TORCH_NAMES.items()
        if name in names
    }
    if not forms:
        return {}
    with tempfile.NamedTemporaryFile() as file:
        only = ",".join(sorted({form for both in forms.values() for form in both}))
        options = ["--peer", "torch", "--keep-memory", "--only", only, "--json", file.name]
        subprocess.run([python, HERE / "run_peers.py", *options], check=True, env=env)
        results = json.load(file)["results"]
    fastest = {name: min(forms[name], key=lambda f: results[f]["steady_s"]) for name in forms}
    return {name: results[form] | {"form": form} for name, form in fastest.items()}


def time_vmap(program: Path) -> Results:
    """For each function, its columns: the batch sizes, and the seconds in each form."""
    results: Results = {}
    for row in csv.DictReader(output_of(program).splitlines()):
        columns = results.setdefault(row.pop("function"), {})
        for name, value in row.items():
            columns.setdefault(name, []).append(int(value) if name == "batch" else float(value))
    return results


def load(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text()) if path.exists() else {"results": {}}


def save(path: Path, results: Results, version: str = "") -> None:
    """Keeps the saved results of other workloads, if they are of this version and machine."""
    setting = {"version": version, "hardware": hardware()}
    old = load(path)
    kept = old["results"] if all(old.get(key) == value for key, value in setting.items()) else {}
    side = setting | {"date": datetime.date.today().isoformat(), "results": kept | results}
    path.write_text(json.dumps(side, indent=1) + "\n")


def measure(options: argparse.Namespace, names: set[str]) -> None:
    compare.set_peer_environment()
    out, programs = options.out, options.build.resolve() / "bin"
    weft: Results = {}
    jax: Results = {}
    # The sides take turns, and each keeps its best figures.
    for python in options.jax or [None]:
        if "weft" not in options.reuse:
            compare.keep_best(weft, compare.run_weft(programs / "weft-bench", names, "cpu"))
        if python:
            compare.keep_best(jax, compare.best_of_jax(names - CHECKPOINTED.keys(), "cpu", python))
    if weft:
        save(out / "weft.json", weft)
    if jax:
        save(out / "jax.json", jax, " or ".join(version_of(each, "jax") for each in options.jax))
    if "vmap" not in options.reuse:
        save(out / "vmap.json", time_vmap(programs / "weft-vmap-bench"))
    if options.torch:
        version = version_of(options.torch, "torch")
        save(out / "torch.json", best_of_torch(options.torch, names), version)


def write_report(out: Path) -> None:
    sides = {name: load(out / f"{name}.json") for name in ("weft", "jax", "torch", "vmap")}
    weft, jax, torch, vmap = (side["results"] for side in sides.values())
    if len({side["hardware"] for side in sides.values() if side["results"]}) > 1:
        sys.exit(f"the results in {out} come from different machines: measure every side here")
    both = weft.keys() & jax.keys()
    timed = [name for name in compare.TARGETS if name in both]
    if not timed:
        sys.exit(f"{out} has no workload with results for both weft and JAX: pass --jax PYTHON")

    tables = [
        report_tables.setting(sides),
        *(
            report_tables.against_peers(title, [n for n in timed if n in group], weft, jax, torch)
            for title, group in (("Core", compare.CORE), ("Science", compare.SCIENCE))
        ),
        report_tables.against_depth(sorted(both & COMPILE_ONLY), weft, jax),
        report_tables.with_checkpoints(CHECKPOINTED, weft),
        report_tables.against_loops(vmap),
    ]
    (out / "tables.md").write_text("\n".join(table for table in tables if table))
    report_charts.against_peers(timed, weft, jax, torch, out / "peers.svg")
    if vmap:
        report_charts.against_loops(
            {name: columns for name, columns in vmap.items() if any(columns["by_hand_s"])},
            out / "vmap.svg",
        )
    short = compare.against_jax(weft, {name: jax[name] for name in timed}, "cpu")
    short += compare.against_itself(weft)
    print(f"{len(short)} short: {'; '.join(short)}" if short else "every target is met")
    print(f"wrote the report to {out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--jax",
        action="append",
        metavar="PYTHON",
        help="measure JAX with this interpreter; one for each release",
    )
    parser.add_argument("--torch", metavar="PYTHON", help="measure PyTorch, with this interpreter")
    parser.add_argument(
        "--reuse", nargs="+", choices=("weft", "vmap"), default=[], help="do not measure these"
    )
    parser.add_argument("--only", help="comma-separated workloads to measure (default: all)")
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", metavar="DIR")
    parser.add_argument("--out", type=Path, default=HERE.parent / "docs/performance", metavar="DIR")
    options = parser.parse_args()

    every = compare.TARGETS.keys() | COMPILE_ONLY | CHECKPOINTED.keys()
    names = set(options.only.split(",")) if options.only else every
    if unknown := sorted(names - every):
        parser.error(f"no workload {', '.join(unknown)}; choose from {', '.join(sorted(every))}")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        measure(options, names)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot measure: {error}")
    write_report(options.out)


if __name__ == "__main__":
    main()
