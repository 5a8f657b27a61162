from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from weft import _arrays
from weft._native import Array, ops
from weft._translate import Rule, Step, apply


def cut(
    x: Array, starts: Sequence[int], sizes: Sequence[int], steps: Sequence[int] | None = None
) -> Array:
    if list(sizes) == x.shape:
        return x
    return apply("slice", [x], starts=starts, sizes=sizes, steps=steps or [1] * x.rank)[0]


def cut_axis(x: Array, axis: int, start: int, size: int, step: int = 1) -> Array:
    def on_axis(value: int, others: Sequence[int]) -> list[int]:
        return [*others[:axis], value, *others[axis + 1 :]]

    return cut(x, on_axis(start, [0] * x.rank), on_axis(size, x.shape), on_axis(step, [1] * x.rank))


def broadcast(x: Array, shape: Sequence[int], axes: Sequence[int]) -> Array:
    """Axis i of `x` is axis axes[i] of the result, and may be stretched from length 1."""
    kept = [axis for length, axis in zip(x.shape, axes) if length == shape[axis]]
    if len(kept) < x.rank:
        x = x.reshape([shape[axis] for axis in kept])
    return x if x.rank == len(shape) else apply("broadcast", [x], shape=shape, axes=kept)[0]


def pad(x: Array, fill: Array, widths: Sequence[Sequence[int]]) -> Array:
    """Each axis has a width before, after and between its elements. A negative one crops."""
    for axis, (before, after, between) in enumerate(widths):
        length = x.shape[axis]
        if between and length > 1:
            column = x.reshape([*x.shape[: axis + 1], 1, *x.shape[axis + 1 :]])
            spaced = ops.pad(
                column, [(0, between * (i == axis + 1)) for i in range(column.rank)], fill
            )
            x = spaced.reshape([*x.shape[:axis], length * (between + 1), *x.shape[axis + 1 :]])
            after -= between
        size, start = x.shape[axis] + before + after, max(-before, 0)
        if before > 0 or after > 0:
            sides = (max(before, 0), max(after, 0))
            x = ops.pad(x, [sides if i == axis else (0, 0) for i in range(x.rank)], fill)
        x = cut_axis(x, axis, start, size)
    return x


def broadcast_in_dim(step: Step, x: Array, broadcast_dimensions: Sequence[int], **_: Any) -> Array:
    result = broadcast(x, step.shape, broadcast_dimensions)
    vars(result)["is_zero"] = getattr(x, "is_zero", False)
    return result


def reshape(step: Step, x: Array, dimensions: Sequence[int] | None, **_: Any) -> Array:
    return (x if dimensions is None else ops.transpose(x, dimensions)).reshape(step.shape)


def iota(step: Step, dimension: int, **_: Any) -> Array:
    length = step.shape[dimension]
    counted = ops.arange(length, "i32" if length < 2**31 else "i64")
    return broadcast(counted.astype(step.dtype), step.shape, [dimension])


def split(step: Step, x: Array, sizes: Sequence[int], axis: int) -> list[Array]:
    return [cut_axis(x, axis, end - size, size) for size, end in zip(sizes, accumulate(sizes))]


UNCHANGED = """copy device_put name sharding_constraint layout_constraint reshard pvary stage
    random_clone xla_metadata_value nonbatchable nontraceable nondifferentiable_backward
    announce_jaxpr"""
RULES: dict[str, Rule] = {
    **dict.fromkeys(UNCHANGED.split(), lambda step, *args, **_: args),
    **dict.fromkeys(
        ("empty", "empty2", "zeros_like"), lambda step, *_, **__: _arrays.zeros(step.outputs[0])
    ),
    "optimization_barrier": lambda step, *args: [apply("opaque", [x])[0] for x in args],
    "broadcast_in_dim": broadcast_in_dim,
    "reshape": reshape,
    "squeeze": lambda step, x, **_: x.reshape(step.shape),
    "transpose": lambda step, x, permutation: ops.transpose(x, permutation),
    "rev": lambda step, x, dimensions: ops.flip(x, dimensions),
    "iota": iota,
    "slice": lambda step, x, start_indices, strides, **_: cut(
        x, start_indices, step.shape, strides
    ),
    "split": split,
    "unstack": lambda step, x, axis: ops.unstack(x, axis),
    "concatenate": lambda step, *parts, dimension: ops.concatenate(parts, dimension),
    "stack": lambda step, *parts, axis: ops.stack(parts, axis),
    "tile": lambda step, x, reps: ops.tile(x, reps),
    "pad": lambda step, x, fill, padding_config: pad(x, fill, padding_config),
}
