"""Checks that NumPy and safetensors read what weft writes.

pip install numpy ml_dtypes safetensors
python tests/io/check_readers.py build/bin/weft-tests
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
from make_fixtures import sample, samples
from safetensors import safe_open


def check(got: np.ndarray, want: np.ndarray) -> None:
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (got, want)
    assert np.array_equal(got, want), (got, want)


def check_files(directory: Path) -> None:
    wanted = samples()
    for name, want in wanted.items():
        check(np.load(directory / f"{name}.npy"), want)
        check(np.load(directory / f"{name}.npy", mmap_mode="r"), want)

    wanted["bf16"] = sample(ml_dtypes.bfloat16)
    wanted["key"] = np.array([1, 2], np.uint32)
    wanted["c128"] = wanted["c128"].view(np.float64).reshape(2, 3, 4, 2)
    with safe_open(directory / "all.safetensors", "np") as file:
        assert file.metadata() == {"step": "7", "weft.dtype.key": "key", "weft.dtype.c128": "c128"}
        assert set(file.keys()) == wanted.keys()
        for name, want in wanted.items():
            check(file.get_tensor(name), want)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        environment = os.environ | {"WEFT_SAMPLES_DIR": directory}
        subprocess.run([sys.argv[1], "[write-samples]"], env=environment, check=True)
        check_files(Path(directory))
    print("NumPy and safetensors read weft's files")
