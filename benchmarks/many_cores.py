#!/usr/bin/env python3
"""The most that 64 cores could gain on each workload, read from its plan: work over critical path.

This is a bound from the plan's shape, not a measurement: it ignores memory bandwidth and dispatch.
"""

import argparse
import math
import os
import re
import subprocess
import sys
from collections.abc import Iterator

CORES = 64
# Half of what each workload's independent work allows.
FLOORS = {
    "gru_vmap_grad": 16,
    "s5_grad": 32,
    "dropout_vmap": 32,
    "gpt2_step": 32,
    "per_example_grad": 24,
    "rl_rollout": 32,
    "hmc_chains": 16,
    "layernorm_grad": 32,
}
TERMS_PER_ELEMENT = 8  # a product's term costs about an eighth of an elementwise result


def number(pattern: str, line: str, default: int = 1) -> int:
    found = re.search(pattern, line)
    return int(found[1].replace(",", "")) if found else default


def elements(pattern: str, line: str, default: int) -> int:
    """The product of the lengths in the brackets after `pattern`."""
    found = re.search(pattern + r"\[([\d,]*)\]", line)
    return math.prod(int(length) for length in found[1].split(",") if length) if found else default


def kernel_work(line: str) -> float:
    terms = elements(" dot", line, 0) / TERMS_PER_ELEMENT
    return elements(r"\w", line, 1) * (1 + terms + elements(" (?:sum|max|min|prod)", line, 0))


def depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def steps(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each outermost line, with the lines indented under it."""
    starts = [i for i, line in enumerate(lines) if depth(line) == depth(lines[0])]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        yield lines[start], lines[start + 1 : end]


def work_and_path(lines: list[str]) -> tuple[float, float]:
    work = path = 0.0
    for line, body in steps(lines):
        if body:
            trips = number(r"of ([\d,]+) trips", line)
            inner_work, inner_path = work_and_path(body)
            work += trips * inner_work
            if body[0].strip() == "ahead:":  # two stages, which overlap
                inner_path = max(work_and_path(stage)[1] for _, stage in steps(body))
            path += math.ceil(trips / number(r"on (\d+) workers", line)) * inner_path
        elif line.lstrip().startswith("kernel"):
            work += kernel_work(line)
            path += kernel_work(line) / min(CORES, number(r"([\d,]+) tasks", line))
    return work, max(path, work / CORES)


def plan_of(program: str, name: str) -> list[str]:
    command = [program, f"--benchmark_filter=^{name}(/|$)", "--benchmark_min_time=0.001", "--plan"]
    environment = os.environ | {"WEFT_THREADS": str(CORES)}
    text = subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stderr
    lines = text[text.index(f"{name}: ") :].splitlines()[1:]
    return [line for line in lines if line.strip()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the weft-bench executable")
    program = parser.parse_args().program
    short = []
    for name, floor in FLOORS.items():
        work, path = work_and_path(plan_of(program, name))
        print(f"{name:20}{work / path:6.1f}x (floor {floor}x)")
        if work / path < floor:
            short.append(f"{name} {work / path:.0f}x")
    print(f"short on {CORES} cores: {', '.join(short)}" if short else "every floor is met")
    return int(bool(short))


if __name__ == "__main__":
    sys.exit(main())
