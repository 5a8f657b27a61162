"""Writes tests/io/fixtures with NumPy and safetensors.

    pip install numpy ml_dtypes safetensors
    python tests/io/make_fixtures.py

files_test.cpp computes the same values by the same formula.
"""

import json
import pickle
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike
from safetensors.numpy import load_file, save, save_file

FIXTURES = Path(__file__).parent / "fixtures"

# By weft's names for them.
DTYPES: dict[str, DTypeLike] = {
    "bool": np.bool_,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "u16": np.uint16,
    "i32": np.int32,
    "u32": np.uint32,
    "i64": np.int64,
    "u64": np.uint64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "c64": np.complex64,
    "c128": np.complex128,
}
FLOAT8S = ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")


def sample(dtype: DTypeLike, shape: tuple[int, ...] = (2, 3, 4)) -> np.ndarray:
    """Element i is 7i, wrapped; 7i - ij if it is complex; whether 3 divides i if it is a bool."""
    i = np.arange(int(np.prod(shape))).reshape(shape)
    kind = np.dtype(dtype).kind
    return np.asarray(
        i % 3 == 0 if kind == "b" else 7 * i - 1j * i if kind == "c" else 7 * i, dtype
    )


def samples() -> dict[str, np.ndarray]:
    arrays = {name: sample(dtype) for name, dtype in DTYPES.items()}
    return arrays | {"scalar": sample(np.float32, ()), "empty": sample(np.int32, (2, 0))}


def every_code(kind: str) -> np.ndarray:
    return np.arange(256, dtype=np.uint8).reshape(16, 16).view(getattr(ml_dtypes, f"float8_{kind}"))


def write_npy(name: str, array: np.ndarray, version: int = 1) -> None:
    with open(FIXTURES / name, "wb") as file:
        npy.write_array(file, array, (version, 0))


def write_numpy_files() -> None:
    for version in (1, 2, 3):
        write_npy(f"version{version}.npy", sample(np.float32), version)
    write_npy("fortran.npy", np.asfortranarray(sample(np.float64)))
    write_npy("big_endian.npy", sample(">i4"))
    write_npy("e5m2.npy", np.asfortranarray(every_code("e5m2")))
    write_npy("structured.npy", np.zeros(2, [("x", np.float32), ("y", np.int32)]))
    write_npy("objects.npy", np.array([{}, None]))
    (FIXTURES / "pickle.pkl").write_bytes(pickle.dumps([1, 2], protocol=4))

    np.savez(FIXTURES / "stored.npz", allow_pickle=False, **samples())
    swapped = {
        name: x.astype(x.dtype.newbyteorder(">"), order="F") for name, x in samples().items()
    }
    np.savez_compressed(FIXTURES / "compressed.npz", allow_pickle=False, **swapped)
    np.savez_compressed(FIXTURES / "zeros.npz", zeros=np.zeros(1 << 18, np.float32))

    np.savez_compressed(
        FIXTURES / "mixed.npz",
        weight=sample(np.float32),
        bias=sample(np.int16, (2,)),
        names=np.array(["größe", "b"]),
        ascii=np.array([b"a"]),
        config=np.array({"rate": 0.1}),
        days=np.array(["2020-01-01"], "datetime64[D]"),
        records=np.zeros(2, [("größe", np.float32), ("y", np.int32, (2,))]),
        bfloat=sample(ml_dtypes.bfloat16),
        long=sample(np.longdouble),
    )
    with zipfile.ZipFile(FIXTURES / "mixed.npz", "a") as archive:
        archive.writestr(zipfile.ZipInfo("notes.txt"), "not an array")

    # A small archive gets the 64-bit directory of a large one only if the threshold is lowered.
    threshold = vars(zipfile)["ZIP64_LIMIT"]
    vars(zipfile)["ZIP64_LIMIT"] = 0
    np.savez(FIXTURES / "zip64.npz", x=sample(np.float32), y=sample(np.int64))
    vars(zipfile)["ZIP64_LIMIT"] = threshold


def write_safetensors_files() -> None:
    every = samples() | {"bf16": sample(ml_dtypes.bfloat16)}
    del every["c128"]  # the format has none
    save_file(every, FIXTURES / "dtypes.safetensors", {"format": "np", "größe": "ü\n"})

    codes = {kind: every_code(kind) for kind in FLOAT8S}
    values = {f"{kind} as f32": x.astype(np.float32) for kind, x in codes.items()}
    save_file(codes | values, FIXTURES / "float8.safetensors")

    # Old writers did not pad the header, so the data of the published GPT-2 is at an odd offset.
    model = {
        "transformer.wte.weight": sample(np.float32, (5, 2)),
        "transformer.h.0.weight": sample(np.float32, (2, 2)),
        "transformer.h.0.bias": sample(np.float32, (2,)),
        "transformer.h.0.mask": sample(np.int8, (3,)),
    }
    padded = save(model)
    length = int.from_bytes(padded[:8], "little")
    header = json.dumps(json.loads(padded[8 : 8 + length])).encode()
    header += b" " * (1 - len(header) % 2)
    path = FIXTURES / "unaligned.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + padded[8 + length :])
    assert load_file(path).keys() == model.keys()


if __name__ == "__main__":
    write_numpy_files()
    write_safetensors_files()
