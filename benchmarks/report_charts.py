"""The charts of report.py."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator

from compare import Results
from report_tables import LOOP_FORMS

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#e69f00", "#009e73", "#444444"

STYLE = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "svg.hashsalt": "weft",  # so that the same results give the same file
}
PLAIN = FuncFormatter(lambda value, _: f"{value:,g}")


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, metadata={"Date": None})


@mpl.rc_context(STYLE)
def against_peers(
    names: list[str], weft: Results, jax: Results, torch: Results, path: Path
) -> None:
    """A bar for each peer's time over weft's. Bars start at 1, so a loss points left."""
    figure = Figure(figsize=(8, 1.2 + 0.32 * len(names)), layout="constrained")
    axes = figure.subplots()
    for label, peer, colour, shift in (("JAX", jax, BLUE, -0.2), ("PyTorch", torch, ORANGE, 0.2)):
        shown = [name for name in names if name in peer]
        if not shown:
            continue
        ratios = [peer[name]["steady_s"] / weft[name]["steady_s"] for name in shown]
        rows = [names.index(name) + (shift if name in torch else 0) for name in shown]
        widths = [ratio - 1 for ratio in ratios]
        bars = axes.barh(rows, widths, height=0.4, left=1, color=colour, label=f"over {label}")
        axes.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios], padding=3, fontsize=7.5)
    axes.axvline(1, color=GREY, linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(PLAIN)
    axes.use_sticky_edges = False
    axes.margins(x=0.08)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_yticks(range(len(names)), names)
    axes.set_xlabel("weft's speed-up (left of 1, weft is slower)")
    axes.grid(axis="x")
    figure.legend(loc="outside upper center", ncols=2)
    save(figure, path)


@mpl.rc_context(STYLE)
def against_loops(vmap: Results, path: Path) -> None:
    """For each function, the time per example in each form."""
    styles = zip(
        LOOP_FORMS.items(), (BLUE, ORANGE, GREEN, GREY), ("o-", "s-", "^-", "--"), strict=True
    )
    figure = Figure(figsize=(2.3 * len(vmap), 3.2), layout="constrained")
    panels = dict(zip(vmap, figure.subplots(1, len(vmap), squeeze=False)[0], strict=True))
    lines = []
    for (form, label), colour, marks in styles:
        for function, axes in panels.items():
            batches, seconds = vmap[function]["batch"], vmap[function][form]
            each = [1e9 * time / batch for time, batch in zip(seconds, batches, strict=True)]
            (line,) = axes.loglog(batches, each, marks, color=colour, markersize=3.5, label=label)
        lines.append(line)
    for function, axes in panels.items():
        axes.set_title(function)
        axes.set_xticks(vmap[function]["batch"][::2])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.minorticks_off()
        axes.xaxis.set_major_formatter(PLAIN)
        axes.yaxis.set_major_formatter(PLAIN)
        axes.grid()
    figure.supxlabel("batch size", fontsize=9)
    figure.supylabel("ns per example", fontsize=9)
    figure.legend(handles=lines, loc="outside upper center", ncols=len(lines))
    save(figure, path)
