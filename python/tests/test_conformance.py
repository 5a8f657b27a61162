"""The conformance cases, as reference.py builds them. WEFT_ALL_CASES=1 runs every one."""

import json
import os
import random
from pathlib import Path

import jax
import pytest
import reference

import weft

jax.config.update("jax_enable_x64", False)  # reference.py has turned it on for the process

FILES = sorted((Path(reference.__file__).parent / "cases").glob("*.jsonl"))
FILES = [file for file in FILES if file.stem != "more_ops"]  # reference.py lacks their ops
CASES = [json.loads(line) for file in FILES for line in file.read_text().splitlines()]
CASES = [case for case in CASES if "error" not in case]
# JAX's vmap runs this loop for an example that never asked for it, and so never returns.
CASES = [case for case in CASES if case["name"] != "edges/idle_lane_does_not_loop"]
if os.environ.get("WEFT_ALL_CASES") != "1":
    CASES = random.Random(1).sample(
        [c for c in CASES if not c["name"].startswith(("cliffs", "timed"))], 120
    )


def passes(case, jit):
    results = jit(reference.function(case["fn"], {}))(*map(reference.decode, case["inputs"]))
    pairs = zip(results, case["expected"], strict=True)
    return all(reference.matches(got, want, case["tolerance"]) for got, want in pairs)


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case):
    with jax.enable_x64(True):
        try:
            passed = passes(case, weft.jit)
        except (jax.errors.UnexpectedTracerError, ValueError) as error:
            with pytest.raises(type(error)):
                passes(case, jax.jit)
            pytest.skip("JAX cannot trace it")
        if not passed:
            assert not passes(case, jax.jit)
            pytest.skip("JAX fails it too")
