#!/usr/bin/env python3
"""Prints the programs of fields.py as conformance cases, with expected values from JAX.

Usage: generate.py REFERENCE > tests/conformance/cases/fields.jsonl

REFERENCE is the reference.py that runs conformance cases in JAX.
"""

import argparse
import json
import runpy
from typing import Any

import jax
from case_builder import Json, trace
from fields import PROGRAMS, Program

LISTED_ENTRIES = 64
TOLERANCE = 0.002


def expected(result: Any) -> Json:
    flat = result.reshape(-1).tolist()
    stride = len(flat) // LISTED_ENTRIES | 1  # odd, so that it visits every column
    data = [float(f"{x:.7g}") for x in flat[::stride]]
    return {"dtype": "f32", "shape": result.shape, "stride": stride, "data": data}


def make_case(program: Program, reference: dict[str, Any]) -> Json:
    inputs = [spec | {"seed": seed} for seed, spec in enumerate(program.inputs, 1)]
    fn = json.loads(json.dumps(trace(program.function)))  # as a reader of the file sees it
    results = jax.jit(reference["function"](fn, {}))(*map(reference["decode"], inputs))
    return {
        "name": f"fields/{program.function.__name__}",
        "inputs": inputs,
        "fn": fn,
        "expected": [expected(result) for result in results],
        "tolerance": TOLERANCE,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference")
    reference = runpy.run_path(parser.parse_args().reference)
    for program in PROGRAMS:
        print(json.dumps(make_case(program, reference), separators=(",", ":"), allow_nan=False))


if __name__ == "__main__":
    main()
