import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal

from weft._native import Array, ops
from weft._translate import Rule, Step, apply


def plain(op: Callable[..., Any]) -> Rule:
    return lambda step, *args, **_: op(*args)


def is_float(x: Array) -> bool:
    return "f" in x.dtype


def width(dtype: str) -> int:
    return int(dtype.lstrip("bfiuc"))


def as_kind(x: Array, kind: str) -> Array:
    """The same bits, as a signed or an unsigned integer."""
    return x.bitcast(f"{kind}{width(x.dtype)}")


def is_rounded_down(a: Array, b: Array) -> Array:
    """Whether the floor of a / b is not its truncation."""
    inexact: Array = ops.not_equal(ops.remainder(a, b), 0)
    return inexact & ((a < 0) ^ (b < 0))


def divide(a: Array, b: Array) -> Any:
    if a.dtype[0] not in "iu":
        return a / b
    quotient = ops.floor_divide(a, b) + is_rounded_down(a, b)
    return ops.where(ops.equal(b, 0), ~ops.full((), 0, a.dtype), quotient)


def remainder(a: Array, b: Array) -> Any:
    if is_float(a):
        sign = ops.copysign(1.0, ops.stop_gradient(a))
        return ops.remainder(a * sign, ops.abs(b)) * sign
    left = ops.remainder(a, b)
    return ops.where(ops.equal(b, 0), a, ops.where(is_rounded_down(a, b), left - b, left))


def multiply(step: Step, a: Array, b: Array, **_: Any) -> Array:
    return a.astype(step.dtype) * b.astype(step.dtype)


def multiply_high(step: Step, a: Array, b: Array) -> Array:
    if width(a.dtype) == 64:
        step.refuse("it for 64 bits")
    wide = f"{a.dtype[0]}64"
    return ((a.astype(wide) * b.astype(wide)) >> width(a.dtype)).astype(a.dtype)


def round_to_whole(step: Step, x: Array, rounding_method: Any) -> Any:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return ops.round(x)
    whole = ops.trunc(x)
    return ops.where(ops.abs(x - whole) >= 0.5, whole + ops.sign(x), whole)


def in_total_order(x: Array) -> Any:
    """Integers in the order of the floats' bits, from -NaN through -0 and +0 to NaN."""
    if not is_float(x):
        return x
    bits = as_kind(x, "i")
    return ops.where(bits < 0, bits ^ (2 ** (width(x.dtype) - 1) - 1), bits)


def cube_root(x: Array) -> Any:
    """A step of Newton's makes up for the rounding of a third."""
    root = ops.copysign(ops.power(ops.abs(x), 1 / 3), x)
    error = ops.stop_gradient(root - x / ops.square(root))
    return root - ops.where(ops.isfinite(error), error / 3, 0)


def select(which: Array, *cases: Array) -> Any:
    if which.dtype == "bool":
        return ops.where(which, cases[-1], cases[0])
    return reduce(
        lambda rest, i: ops.where(which >= i, cases[i], rest), range(1, len(cases)), cases[0]
    )


def convert(step: Step, x: Array, **_: Any) -> Array:
    if x.dtype[0] == "c" and step.dtype[0] != "c":
        x = ops.not_equal(x, 0) if step.dtype == "bool" else ops.real(x)
    return x.astype(step.dtype)


def bitcast(step: Step, x: Array, **_: Any) -> Array:
    """Between widths, the narrow type has a last axis, lowest bits first."""
    before, after = width(x.dtype), width(step.dtype)
    if before == after:
        return x.bitcast(step.dtype)
    narrow, wide = sorted((before, after))
    shifts = ops.arange(wide // narrow, f"u{wide}") * narrow
    if before > after:
        words = as_kind(x, "u").reshape([*x.shape, 1]) >> shifts
    else:
        (words,) = apply(
            "reduce", [as_kind(x, "u").astype(f"u{wide}") << shifts], op="add", axes=[x.rank - 1]
        )
    return words.astype(f"u{after}").bitcast(step.dtype)


def reduce_precision(step: Step, x: Array, exponent_bits: int, mantissa_bits: int) -> Array:
    own = jnp.finfo(step.inputs[0].dtype)
    if exponent_bits >= own.nexp and mantissa_bits >= own.nmant:
        return x
    via = {(8, 7): "bf16", (5, 10): "f16", (8, 23): "f32"}.get((exponent_bits, mantissa_bits))
    return x.astype(via or step.refuse("a precision that is no dtype's")).astype(x.dtype)


def polygamma(step: Step, order: Array, x: Array) -> Any:
    """The order is an array, but nearly always a small constant."""
    given = step.equation.invars[0]
    if isinstance(given, Literal) and np.ndim(given.val) == 0:
        return ops.broadcast_to(ops.polygamma(int(given.val), x), step.shape)
    orders = range(MAX_ORDER + 1)
    step.require(
        order <= MAX_ORDER,
        f"weft covers a polygamma of an order that is an array up to {MAX_ORDER}",
    )
    return select(order, *(ops.polygamma(n, x) for n in orders))


def add_cotangents(a: Array, b: Array) -> Array:
    """The cotangent of a window is added where it lies, or a scan's gradient would be quadratic."""
    for whole, part in ((a, b), (b, a)):
        if add_to := getattr(part, "add_to", None):
            total: Array = add_to(whole)
            return total
    return a + b


MAX_ORDER = 4
SAME_NAME = """abs sign floor ceil sqrt rsqrt square exp expm1 log log1p log2 sin cos tan asin
    acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc erf_inv lgamma digamma real imag conj
    complex nextafter stop_gradient"""
RENAMED: dict[str, Callable[..., Any]] = {
    "neg": operator.neg,
    "add": operator.add,
    "add_any": add_cotangents,
    "sub": operator.sub,
    "div": divide,
    "rem": remainder,
    "max": ops.maximum,
    "min": ops.minimum,
    "clamp": lambda low, x, high: ops.minimum(ops.maximum(x, low), high),
    "fmuladd": lambda a, b, c: a * b + c,
    "pow": lambda x, y: ops.power(x, y.astype(x.dtype)),
    "exp2": lambda x: ops.power(2, x),
    "cbrt": cube_root,
    "logistic": ops.sigmoid,
    "bessel_i0e": ops.i0e,
    "bessel_i1e": ops.i1e,
    "igamma": ops.gammainc,
    "igammac": ops.gammaincc,
    "regularized_incomplete_beta": ops.betainc,
    "is_finite": ops.isfinite,
    "eq": ops.equal,
    "ne": ops.not_equal,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "eq_to": lambda a, b: ops.equal(in_total_order(a), in_total_order(b)),
    "lt_to": lambda a, b: in_total_order(a) < in_total_order(b),
    "le_to": lambda a, b: in_total_order(a) <= in_total_order(b),
    "select_n": select,
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift_left": operator.lshift,
    "shift_right_logical": lambda x, n: (as_kind(x, "u") >> as_kind(n, "u")).bitcast(x.dtype),
    "shift_right_arithmetic": lambda x, n: (as_kind(x, "i") >> as_kind(n, "i")).bitcast(x.dtype),
    "population_count": ops.popcount,
    "clz": ops.countl_zero,
}
RULES: dict[str, Rule] = {
    **{name: plain(getattr(ops, name)) for name in SAME_NAME.split()},
    **{name: plain(op) for name, op in RENAMED.items()},
    "mul": multiply,
    "mulhi": multiply_high,
    "integer_pow": lambda step, x, y: ops.power(x, int(y)),
    "round": round_to_whole,
    "polygamma": polygamma,
    "convert_element_type": convert,
    "bitcast_convert_type": bitcast,
    "reduce_precision": reduce_precision,
}
