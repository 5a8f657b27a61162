"""Fails on an include or an undefined symbol that points from one part of weft to a later one.

Usage: check_layers.py ROOT OBJECT...
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first. Parts in one string may use each other. A folder's public headers may be included by
# all of it, so they come first.
LAYERS = {
    "ir": ["core", "analysis", "array", "trace", "ops", "control", "text"],
    "transforms": [
        "batch carries check custom jvp linearize remat simplify split transpose",
        "api",
    ],
    "rng": ["."],
    "backends": ["interpreter", "machine", "passes", "plan", "kernel", "lower", "cpu", "cuda"],
    "runtime": ["settings", "caches", "jit", "eager", "recompiles", "inspect", "deploy"],
    "library": ["files", "linalg", "fft", "special", "nn", "optim", "testing", "progress"],
}
# One back end never uses another.
APART = ("backends/src/cuda/", "backends/src/cpu/")


def rank(path: str) -> tuple[int, int]:
    folder, kind, *rest = path.split("/")
    place = list(LAYERS).index(folder)
    if kind == "include":
        return place, -1
    part = rest[0] if len(rest) > 1 else "."
    for number, parts in enumerate(LAYERS[folder]):
        if part in parts.split():
            return place, number
    sys.exit(f"{path} is in no part that {Path(__file__).name} lists")


def includes(root: Path) -> Iterator[tuple[str, str, str]]:
    files = [
        str(path.relative_to(root))
        for folder in LAYERS
        for path in (root / folder).rglob("*")
        if path.is_file()
    ]
    public = {path.split("/include/")[1]: path for path in files if "/include/" in path}
    for path in files:
        text = (root / path).read_text()
        for header in re.findall(r'^#include (?:"|<(?=weft/))([^">]+)', text, re.MULTILINE):
            if not header.endswith(".inc"):  # text that the build embeds
                yield path, public.get(header, header), "the header"


def symbols(objects: list[str]) -> Iterator[tuple[str, str, str]]:
    listing = subprocess.check_output(["nm", "-A", "-C", *objects], text=True)
    rows = re.findall(r"^\S*\.dir/(?:\./)?(\S*)\.o:\w* +([BDRTU]) (.*)$", listing, re.MULTILINE)
    homes = {name: path for path, kind, name in rows if kind != "U"}
    uses = [(path, homes[name], name) for path, kind, name in rows if kind == "U" and name in homes]
    if not uses:
        sys.exit("nm shows no symbol that one object takes from another")
    yield from uses


def main() -> None:
    root, *objects = sys.argv[1:]
    faults = [
        f"{user} uses {what} in {used}"
        for user, used, what in [*includes(Path(root)), *symbols(objects)]
        if rank(used) > rank(user) or (user.startswith(APART[0]) and used.startswith(APART[1]))
    ]
    if faults:
        sys.exit("\n".join(sorted(faults)))


if __name__ == "__main__":
    main()
