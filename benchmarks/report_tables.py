"""The Markdown tables of report.py."""

import math
import statistics
from typing import Any

from compare import TARGETS, Results

LOOP_FORMS = {"vmap_s": "vmap", "loop_s": "C++ loop", "scan_s": "scan", "by_hand_s": "by hand"}


def figure(value: float) -> str:
    """Three significant digits, never with an exponent."""
    decimals = max(2 - math.floor(math.log10(value)), 0) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def table(title: str, header: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def setting(sides: dict[str, dict[str, Any]]) -> str:
    peers = [
        f"{label} {sides[name]['version']}"
        for name, label in (("jax", "JAX"), ("torch", "PyTorch"))
        if sides[name]["results"]
    ]
    return (
        "# Measurements\n\nWritten by `benchmarks/report.py` from the JSON files in this folder.\n"
        f"Measured on {sides['weft']['hardware']}, against {' and '.join(peers)}.\n"
    )


def peer_row(name: str, weft: Results, jax: Results, torch: Results) -> list[str]:
    ours, theirs = weft[name], jax[name]
    agree = math.isclose(ours["checksum"], theirs["checksum"], rel_tol=TARGETS[name].tolerance)
    in_torch = torch[name]["steady_s"] if name in torch else None
    return [
        f"`{name}`" + ("" if agree else " (checksums differ)"),
        figure(ours["steady_s"] * 1e3),
        figure(theirs["steady_s"] * 1e3),
        figure(in_torch * 1e3) if in_torch else "",
        f"{theirs['steady_s'] / ours['steady_s']:.1f}x",
        f"{TARGETS[name].speedup:g}x",
        f"{in_torch / ours['steady_s']:.1f}x" if in_torch else "",
        f"{ours['compile_s']:.3f} / {theirs['compile_s']:.3f}",
        f"{ours['scratch_bytes'] / 1e6:.1f} / {theirs['temp_bytes'] / 1e6:.1f}",
    ]


def against_peers(title: str, names: list[str], weft: Results, jax: Results, torch: Results) -> str:
    if not names:
        return ""
    header = ["Workload", "weft ms", "JAX ms", "PyTorch ms", "Over JAX", "Target", "Over PyTorch"]
    header += ["Compile s, weft / JAX", "Scratch MB, weft / JAX"]
    run, build = (
        statistics.geometric_mean(jax[name][key] / weft[name][key] for name in names)
        for key in ("steady_s", "compile_s")
    )
    return table(title, header, [peer_row(n, weft, jax, torch) for n in names]) + (
        f"\nBy geometric mean over these {len(names)}, weft runs {run:.1f}x and compiles "
        f"{build:.1f}x as fast as JAX.\n"
    )


def against_depth(names: list[str], weft: Results, jax: Results) -> str:
    rows = [
        [f"`{name}`", figure(weft[name]["compile_s"]), figure(jax[name]["compile_s"])]
        for name in sorted(names, key=lambda name: ("loop" in name, len(name)))
    ]
    return table("Compile time against depth", ["Workload", "weft s", "JAX s"], rows)


def with_checkpoints(shorter: dict[str, str], weft: Results) -> str:
    rows = [
        [
            f"`{name}`",
            figure(weft[name]["steady_s"] * 1e3),
            f"{weft[name]['compile_s']:.3f}",
            f"{weft[name]['scratch_bytes'] / 1e6:.1f}",
        ]
        for longer, plain in shorter.items()
        if {longer, plain} <= weft.keys()
        for name in (plain, longer)
    ]
    return table("With checkpoints", ["Workload", "weft ms", "Compile s", "Scratch MB"], rows)


def against_loops(vmap: Results) -> str:
    header = ["Function", "Batch", *(f"{label} µs" for label in LOOP_FORMS.values())]
    rows = [
        [
            function,
            f"{batch:,}",
            *(figure(columns[form][i] * 1e6) if columns[form][i] else "" for form in LOOP_FORMS),
            f"{columns['vmap_s'][i] / min(columns['loop_s'][i], columns['scan_s'][i]):.2f}",
        ]
        for function, columns in vmap.items()
        for i, batch in enumerate(columns["batch"])
    ]
    return table("vmap against loops", [*header, "vmap / faster loop"], rows)
