#!/usr/bin/env python3
"""Runs clang-tidy on what the build compiles, skipping files that passed and have not changed."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = ROOT / "build" / "tidy"
PLUGIN = WORK / "skip_system_headers.so"
PRECOMPILED = WORK / "precompiled.pch"

COMPILER, TIDY = "clang++-19", "clang-tidy-19"
LANGUAGE = ["-std=c++20", "-DNDEBUG"]  # the same for every file, so that one PCH serves all
INCLUDE = re.compile(r'^#include ["<](.+)[">]', re.MULTILINE)


class Source(NamedTuple):
    path: Path
    flags: tuple[str, ...]


def sources() -> list[Source]:
    """The build's files, each with its definitions and include paths."""
    found = []
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace(" -isystem ", " -isystem"))
        flags = tuple(word for word in words if word.startswith(("-D", "-I", "-isystem")))
        found.append(Source(Path(entry["file"]).resolve(), flags))
    return found


@cache
def includes(path: Path, directories: tuple[Path, ...]) -> list[Path]:
    """The project's headers that a file includes directly."""
    names = INCLUDE.findall(path.read_text())
    candidates = (directory / name for name in names for directory in (path.parent, *directories))
    return [candidate for candidate in candidates if candidate.is_file()]


def stamp(source: Source, setup: bytes) -> Path:
    """The file that exists if the source, as it and its headers now stand, has passed."""
    directories = tuple(Path(flag[2:]) for flag in source.flags if flag.startswith("-I"))
    reached = [source.path]
    for path in reached:
        reached += [header for header in includes(path, directories) if header not in reached]
    digest = hashlib.sha256(setup + repr(source).encode())
    for path in reached:
        digest.update(path.read_bytes())
    return WORK / "passed" / digest.hexdigest()


def describe_setup() -> bytes:
    """All else that a verdict depends on."""
    files = [ROOT / ".clang-tidy", *sorted(path for path in HERE.iterdir() if path.is_file())]
    return subprocess.check_output([TIDY, "--version"]) + b"".join(f.read_bytes() for f in files)


def build_tools() -> None:
    plugin_source = HERE / "skip_system_headers.cpp"
    if not PLUGIN.exists() or PLUGIN.stat().st_mtime < plugin_source.stat().st_mtime:
        headers = subprocess.check_output(["llvm-config-19", "--includedir"], text=True).strip()
        options = ["-shared", "-fPIC", "-isystem", headers]
        subprocess.run([COMPILER, *LANGUAGE, *options, plugin_source, "-o", PLUGIN], check=True)
    # Made afresh each time, as any update to the system's headers invalidates it.
    options = ["-xc++-header", "-fpch-instantiate-templates"]
    header = HERE / "precompiled.h"
    subprocess.run([COMPILER, *LANGUAGE, *options, header, "-o", PRECOMPILED], check=True)


def check(source: Source, passed: Path) -> bool:
    tidy = [TIDY, "--quiet", f"--load={PLUGIN}", "--checks=weft-skip-system-headers"]
    is_c = source.path.suffix == ".c"
    flags = [*source.flags, *([] if is_c else [*LANGUAGE, "-include-pch", str(PRECOMPILED)])]
    result = subprocess.run(
        [*tidy, source.path, "--", *flags], capture_output=True, text=True, check=False
    )
    if result.returncode == 0:
        passed.touch()
    else:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or directories")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    chosen = [
        source
        for source in sources()
        if any(source.path.is_relative_to(path.resolve()) for path in options.paths)
    ]
    if not chosen:
        parser.error("the build compiles no file under those paths")
    setup = describe_setup()
    stamps = {source: stamp(source, setup) for source in chosen}
    pending = {source: passed for source, passed in stamps.items() if not passed.exists()}
    print(f"clang-tidy: {len(pending)} of {len(chosen)} files to check", flush=True)
    if not pending:
        return 0

    (WORK / "passed").mkdir(parents=True, exist_ok=True)
    build_tools()
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(check, pending.keys(), pending.values()))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
