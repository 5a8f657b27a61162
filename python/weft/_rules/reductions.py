"""Reductions, running combinations and sorts."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from weft import _native
from weft._native import Array, ops
from weft._rules.elementwise import in_total_order
from weft._rules.shapes import cut_axis
from weft._translate import Rule, Step, apply

Combine = Callable[[list[Array]], Sequence[Array]]


def reduction(op: str) -> Rule:
    def rule(step: Step, x: Array, axes: Sequence[int], **_: Any) -> Array:
        long = sorted(axis for axis in axes if x.shape[axis] != 1)
        return (apply("reduce", [x], op=op, axes=long)[0] if long else x).reshape(step.shape)

    return rule


def elementwise(combine: Combine, rank: int) -> Combine:
    """A function of scalars, for arrays of one shape."""
    return combine if rank == 0 else lambda args: _native.vmap(elementwise(combine, rank - 1), args)


def running(combine: Combine, xs: Sequence[Array]) -> list[Array]:
    """Along the first axis. `combine` is of scalars: those so far, and then the next."""
    types = [(x.dtype, x.shape[1:]) for x in xs]
    return apply(
        "associative_scan", xs, _native.build(types * 2, elementwise(combine, xs[0].rank - 1))
    )


def fold(
    combine: Combine, xs: Sequence[Array], starts: Sequence[Array], axes: Sequence[int]
) -> list[Array]:
    kept = [axis for axis in range(xs[0].rank) if axis not in axes]
    shape = [xs[0].shape[axis] for axis in kept]
    terms = math.prod(xs[0].shape[axis] for axis in axes)
    rows = [ops.transpose(x, [*axes, *kept]).reshape([terms, *shape]) for x in xs]
    rows = [
        ops.concatenate([ops.broadcast_to(start, [1, *shape]), x], 0)
        for start, x in zip(starts, rows)
    ]
    return [cut_axis(y, 0, terms, 1).reshape(shape) for y in running(combine, rows)]


def bitwise(op: Callable[[Any, Any], Any], for_bool: str | None = None) -> Rule:
    def rule(step: Step, x: Array, axes: Sequence[int], **_: Any) -> Any:
        if x.dtype == "bool" and for_bool:
            return reduction(for_bool)(step, x, axes)
        zero = ops.full((), 0, x.dtype)
        return fold(lambda pair: [op(*pair)], [x], [~zero if op is operator.and_ else zero], axes)

    return rule


def reduce(
    step: Step, *args: Array, jaxpr: Any, dimensions: Sequence[int], **_: Any
) -> list[Array]:
    count = len(step.outputs)
    return fold(lambda pair: step.run(jaxpr, pair), args[:count], args[count:], dimensions)


def cumulative(op: Callable[[Array, int], Array]) -> Rule:
    def rule(step: Step, x: Array, axis: int, reverse: bool) -> Any:
        flipped = [axis] * reverse
        return ops.flip(op(ops.flip(x, flipped), axis), flipped).astype(step.dtype)

    return rule


def cumlogsumexp(x: Array, axis: int) -> Any:
    (totals,) = running(lambda pair: [ops.logaddexp(*pair)], [ops.moveaxis(x, axis, 0)])
    return ops.moveaxis(totals, 0, axis)


def sort(step: Step, *operands: Array, dimension: int, num_keys: int, **_: Any) -> Any:
    """By each key in turn from the last, as every sort is stable."""
    keys = [
        part
        for x in operands[:num_keys]
        for part in ((ops.real(x), ops.imag(x)) if x.dtype[0] == "c" else (x,))
    ]
    if len(operands) == len(keys) == 1:
        return ops.sort(keys[0], dimension)
    order = ops.argsort(keys[-1], dimension)
    for key in keys[-2::-1]:
        order = ops.take_along_axis(
            order, ops.argsort(ops.take_along_axis(key, order, dimension), dimension), dimension
        )
    return [ops.take_along_axis(x, order, dimension) for x in operands]


def top_k(step: Step, x: Array, k: int, axis: int, **_: Any) -> list[Array]:
    places = ops.top_k(in_total_order(x), k, axis)[1]
    return [ops.take_along_axis(x, places, axis), places]


def over_lanes(op: str) -> Rule:
    """vmap has turned the name of its axis into a position."""

    def rule(step: Step, x: Array, axes: Sequence[Any], **_: Any) -> Any:
        if not all(isinstance(axis, int) for axis in axes):
            step.refuse("a collective across devices")
        return reduction(op)(step, x, axes)

    return rule


RULES: dict[str, Rule] = {
    "reduce_sum": reduction("add"),
    "reduce_prod": reduction("mul"),
    "reduce_max": reduction("max"),
    "reduce_min": reduction("min"),
    "reduce_or": bitwise(operator.or_, "max"),
    "reduce_and": bitwise(operator.and_, "min"),
    "reduce_xor": bitwise(operator.xor),
    "reduce": reduce,
    "argmax": lambda step, x, axes, **_: ops.argmax(x, axes[0]).astype(step.dtype),
    "argmin": lambda step, x, axes, **_: ops.argmin(x, axes[0]).astype(step.dtype),
    **{name: cumulative(getattr(ops, name)) for name in ("cumsum", "cumprod", "cummax", "cummin")},
    "cumlogsumexp": cumulative(cumlogsumexp),
    "sort": sort,
    "top_k": top_k,
    **dict.fromkeys(("psum", "psum_invariant"), over_lanes("add")),
    "pmax": over_lanes("max"),
    "pmin": over_lanes("min"),
}
