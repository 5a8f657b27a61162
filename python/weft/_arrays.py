"""JAX's types and arrays as weft's, and back."""

import weakref
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from weft import _jax, _native
from weft._native import Array, Error, ops

DTYPES = {
    np.dtype(dtype): name
    for name, dtype in {
        "bool": jnp.bool_, "i8": jnp.int8, "u8": jnp.uint8, "i16": jnp.int16, "u16": jnp.uint16,
        "i32": jnp.int32, "u32": jnp.uint32, "i64": jnp.int64, "u64": jnp.uint64,
        "f16": jnp.float16, "bf16": jnp.bfloat16, "f32": jnp.float32, "f64": jnp.float64,
        "c64": jnp.complex64, "c128": jnp.complex128,
    }.items()
}  # fmt: skip
DTYPES[jax.dtypes.float0] = "bool"  # the tangent of an integer, which holds nothing

UNDER_A_TRANSFORM = (
    "a weft.jit function was called under a transform of JAX's, which would use XLA.\n"
    "  Put weft.jit outermost, as in weft.jit(jax.grad(f))."
)

# The results of functions that donate, by id: weft's own handle on the memory of each.
_lent: dict[int, tuple[weakref.ref[Any], Array]] = {}


def is_key(aval: _jax.Aval) -> bool:
    return bool(jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key))


def dtype_of(aval: _jax.Aval) -> str:
    if not hasattr(aval, "dtype"):
        raise Error(f"weft has only arrays, and no {aval}.")
    if aval.dtype in DTYPES:
        return DTYPES[aval.dtype]
    if is_key(aval) and _jax.generator_of(aval).key_shape == (2,):
        return "key"
    raise Error(f"weft has no dtype like {aval.dtype}.")


def type_of(aval: _jax.Aval) -> tuple[str, tuple[int, ...]]:
    dtype = dtype_of(aval)
    if not all(isinstance(length, int | np.integer) for length in aval.shape):
        raise Error(f"weft has only fixed shapes, and none like {aval.shape}.")
    return dtype, aval.shape


def stored_type_of(aval: _jax.Aval) -> tuple[str, tuple[int, ...]]:
    """As JAX keeps it in memory, where a key is two words."""
    return ("u32", (*aval.shape, 2)) if dtype_of(aval) == "key" else type_of(aval)


def zeros(aval: _jax.Aval) -> Array:
    dtype, shape = type_of(aval)
    made: Array = (
        ops.key(ops.full(shape, 0, "u32")) if dtype == "key" else ops.full(shape, 0, dtype)
    )
    return made


def _from_host(x: Any, aval: _jax.Aval, copies: bool) -> Array:
    if aval.dtype == jax.dtypes.float0:
        return zeros(aval)
    values = np.require(np.asarray(x, aval.dtype), requirements=["C", "A"])
    return _native.from_memory(*type_of(aval), values.reshape(-1).view(np.uint8), copies)


def constant(x: Any, aval: _jax.Aval) -> Array:
    """A scalar is part of the program. Any other array is captured."""
    if _jax.is_tracer(x):
        raise Error(UNDER_A_TRANSFORM)
    if is_key(aval):
        words = _jax.words_of(x)
        keys: Array = ops.wrap_key_data(constant(words, jax.typeof(words)))
        return keys
    if aval.shape == () and aval.dtype != jax.dtypes.float0:
        number = np.asarray(x).astype(aval.dtype).item()
        made: Array = ops.full((), number, dtype_of(aval))
        vars(made)["is_zero"] = number == 0
    else:
        made = _from_host(x, aval, copies=True)
    vars(made)["is_still"] = True
    return made


def lend(x: Any, aval: _jax.Aval) -> Any:
    """An argument, as a compiled function takes it, with no copy."""
    if type(x) is _jax.ArrayImpl:
        return _jax.to_capsule(x) or _from_host(x, aval, copies=False)
    if type(x) is _jax.KeyArray:
        return lend(_jax.words_of(x), jax.typeof(_jax.words_of(x)))
    return _from_host(x, aval, copies=False)


def reclaim(x: Any, aval: _jax.Aval) -> Any:
    """As `lend`, for a donated one. weft reuses its own memory once JAX has let go of it."""
    known = _lent.pop(id(_jax.words_of(x) if type(x) is _jax.KeyArray else x), None)
    return known[1] if known and not x.is_deleted() else lend(x, aval)


def is_plain(aval: _jax.Aval) -> bool:
    """Whether `to_jax` does no more than open a capsule."""
    return aval.dtype in DTYPES and aval.dtype != jax.dtypes.float0 and not aval.weak_type


def to_jax(x: Array, aval: _jax.Aval, may_return: bool = False) -> Any:
    """With no copy. If it `may_return` as a donated argument, that is remembered."""
    if aval.dtype == jax.dtypes.float0:
        return np.zeros(aval.shape, aval.dtype)
    result = _jax.from_capsule(x.to_dlpack(), device_of(x.gpu), None)
    if aval.weak_type:
        result = _jax.with_aval(result, aval)
    if may_return:
        name = id(result)
        _lent[name] = weakref.ref(result, lambda _: _lent.pop(name, None)), x
    if aval.dtype not in DTYPES:
        return _jax.KeyArray(_jax.generator_of(aval), result)
    return result


@cache
def device_of(gpu: int) -> Any:
    return jax.local_devices(backend="cpu" if gpu < 0 else "cuda")[max(gpu, 0)]
