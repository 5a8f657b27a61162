"""Convolution and pooling."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import Any

import jax.numpy as jnp
import numpy as np

from weft import _arrays
from weft._native import Array, ops
from weft._rules.reductions import elementwise
from weft._rules.shapes import cut, cut_axis, pad
from weft._translate import Rule, Step, apply

# A window of up to so many elements along an axis is a slice for each, which all fuse.
MAX_SLICES = 8
Lengths = Sequence[int]


def widths_for(padding: Sequence[Lengths], dilations: Lengths) -> list[Lengths]:
    return [(*sides, dilation - 1) for sides, dilation in zip(padding, dilations)]


def convolve(step: Step, x: Array, kernel: Array, /, **params: Any) -> Any:
    (batch, channels, *space), (outputs, inputs, *taps), result = params["dimension_numbers"]
    x = ops.transpose(x.astype(step.dtype), [batch, *space, channels])
    kernel = ops.transpose(kernel.astype(step.dtype), [*taps, inputs, outputs])
    groups = params["feature_group_count"]
    if (parts := params["batch_group_count"]) > 1:
        x = ops.moveaxis(x.reshape([parts, -1, *x.shape[1:]]), 0, -2)
        x, groups = x.reshape([*x.shape[:-2], -1]), parts
    if len(space) > 3:
        step.refuse("more than three spatial axes")
    widths = widths_for(params["padding"], params["lhs_dilation"])
    x = pad(x, ops.full((), 0, x.dtype), [(0, 0, 0), *widths])
    if not space:
        x, kernel = x.reshape([x.shape[0], 1, -1]), kernel.reshape([1, *kernel.shape])
    y = ops.convolve(
        x, kernel, params["window_strides"] or [1], params["rhs_dilation"] or [1], groups
    )
    order = [result[0], *result[2:], result[1]]
    return ops.transpose(
        y.reshape([step.shape[axis] for axis in order]), np.argsort(order).tolist()
    )


def neutral(aval: Any, op: str) -> Array:
    if op == "add" or aval.dtype == bool:
        value: float = op == "min"
    elif jnp.issubdtype(aval.dtype, jnp.integer):
        value = getattr(jnp.iinfo(aval.dtype), "max" if op == "min" else "min")
    else:
        value = np.inf if op == "min" else -np.inf
    return _arrays.constant(value, aval.update(shape=()))


def pool(op: str, combine: Callable[[Any, Any], Any]) -> Rule:
    def rule(step: Step, x: Array, **params: Any) -> Array:
        x = pad(
            x, neutral(step.inputs[0], op), widths_for(params["padding"], params["base_dilation"])
        )
        x = x.astype("f32") if op == "add" and x.dtype in ("f16", "bf16") else x
        sweeps = zip(
            step.shape,
            params["window_dimensions"],
            params["window_strides"],
            params["window_dilation"],
        )
        for axis, (stops, taps, stride, dilation) in enumerate(sweeps):
            if taps <= MAX_SLICES:
                x = reduce(
                    combine,
                    [cut_axis(x, axis, tap * dilation, stops, stride) for tap in range(taps)],
                )
                continue
            places = (ops.arange(taps, "i64") * dilation).reshape([taps, 1]) + ops.arange(
                stops, "i64"
            ) * stride
            (x,) = apply("reduce", [ops.take(x, places, axis)], op=op, axes=[axis])
        return x.astype(step.dtype)

    return rule


def reduce_window(step: Step, /, *args: Array, jaxpr: Any, **params: Any) -> Sequence[Array]:
    count, widths = len(step.outputs), widths_for(params["padding"], params["base_dilation"])
    xs = [pad(x, start, widths) for x, start in zip(args[:count], args[count:])]
    combine = elementwise(lambda pair: step.run(jaxpr, pair), len(step.shape))
    totals: Sequence[Array] = [
        ops.broadcast_to(start, step.shape) for start in args[count : 2 * count]
    ]
    for offset in offsets_in(params["window_dimensions"], params["window_dilation"]):
        totals = combine(
            [*totals, *(cut(x, offset, step.shape, params["window_strides"]) for x in xs)]
        )
    return totals


def offsets_in(window: Lengths, dilations: Lengths) -> list[Lengths]:
    return list(product(*(range(0, taps * gap, gap) for taps, gap in zip(window, dilations))))


def choices(
    step: Step, x: Array, stops: Lengths, params: dict[str, Any]
) -> list[tuple[Lengths, Array]]:
    """For each place in a window, its offset, and where it holds the window's first extreme."""
    op, extreme = (
        ("max", ops.maximum) if params["select_prim"].name == "ge" else ("min", ops.minimum)
    )
    ones = [1] * x.rank
    x = pad(
        x,
        neutral(step.inputs[1], op),
        widths_for(params["padding"], params.get("base_dilation", ones)),
    )
    offsets = offsets_in(params["window_dimensions"], params.get("window_dilation", ones))
    values = [cut(x, offset, stops, params["window_strides"]) for offset in offsets]
    best, is_open = reduce(extreme, values), ops.full(stops, True, "bool")
    found: list[tuple[Lengths, Array]] = []
    for offset, value in zip(offsets, values):
        found.append((offset, is_open & ops.equal(value, best)))
        is_open = is_open & ops.not_equal(value, best)
    return found


def select_and_scatter_add(step: Step, source: Array, x: Array, /, **params: Any) -> Array:
    def placed(offset: Lengths, is_chosen: Array) -> Array:
        widths = []
        for axis, stride in enumerate(params["window_strides"]):
            before = offset[axis] - params["padding"][axis][0]
            widths.append(
                (before, x.shape[axis] - before - (source.shape[axis] - 1) * stride - 1, stride - 1)
            )
        return pad(ops.where(is_chosen, source, 0), ops.full((), 0, source.dtype), widths)

    if 0 in source.shape:
        return _arrays.zeros(step.outputs[0])
    return reduce(
        operator.add, (placed(*choice) for choice in choices(step, x, source.shape, params))
    )


def select_and_gather_add(step: Step, tangent: Array, x: Array, /, **params: Any) -> Array:
    tangent = pad(
        tangent, ops.full((), 0, x.dtype), widths_for(params["padding"], params["base_dilation"])
    )
    return reduce(
        operator.add,
        (
            ops.where(is_chosen, cut(tangent, offset, step.shape, params["window_strides"]), 0)
            for offset, is_chosen in choices(step, x, step.shape, params)
        ),
    )


POOLS = {"sum": ("add", operator.add), "max": ("max", ops.maximum), "min": ("min", ops.minimum)}
RULES: dict[str, Rule] = {
    "conv_general_dilated": convolve,
    "reduce_window": reduce_window,
    "select_and_scatter_add": select_and_scatter_add,
    "select_and_gather_add": select_and_gather_add,
    **{f"reduce_window_{name}": pool(*how) for name, how in POOLS.items()},
}
