"""XLA's gathers and scatters, as the IR's; see Note [Gather and scatter].

An array that is zero but for what was added to it has `add_to`, which adds the same to another.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode as Mode

from weft import _arrays
from weft._native import Array, ops
from weft._rules.shapes import broadcast
from weft._translate import Rule, Step, apply


def as_index(x: Array) -> Array:
    if x.dtype == "u64":
        x = ops.minimum(x, 2**63 - 1)
    return x.astype("i64" if x.dtype in ("u32", "i64", "u64") else "i32")


@dataclass
class Windows:
    """Where they are. The IR wants an index for one axis at least, and for each that it cuts."""

    shape: list[int]
    sizes: list[int]
    starts: dict[int, Array]
    positions: list[int]
    operand_batch: Sequence[int] = ()
    index_batch: Sequence[int] = ()

    def __post_init__(self) -> None:
        free = [axis for axis in range(len(self.shape)) if axis not in self.operand_batch]
        partial = [axis for axis in free if self.sizes[axis] < self.shape[axis]]
        for axis in partial or ([] if self.starts else free[:1]):
            self.starts.setdefault(axis, ops.full(self.positions, 0, "i32"))
        self.starts = {axis: as_index(start) for axis, start in sorted(self.starts.items())}
        self.stacked = [*self.positions, *(self.sizes[axis] for axis in free)]

    def apply(self, op: str, *operands: Array, **flags: bool) -> Array:
        batch = {"operand_batch": self.operand_batch, "index_batch": self.index_batch}
        inputs = [*operands, *self.starts.values()]
        return apply(op, inputs, axes=list(self.starts), sizes=self.sizes, **batch, **flags)[0]

    def fit(self) -> Array:
        """For each element of the windows, whether its window lies inside."""
        inside = (
            (i >= 0) & (i <= self.shape[axis] - self.sizes[axis]) for axis, i in self.starts.items()
        )
        return broadcast(reduce(operator.and_, inside), self.stacked, range(len(self.positions)))

    def write(
        self, x: Array, values: Array, add: bool = False, unique: bool = False, drop: bool = False
    ) -> Array:
        result = self.apply("scatter", x, values, add=add, unique=unique, drop=drop)
        if getattr(x, "is_zero", False) and (add or unique):
            vars(result)["add_to"] = lambda other: self.write(other, values, True, unique, drop)
        return result


def windows_at(
    x: Array, indices: Array, axes: Sequence[int], sizes: Sequence[int], *batch: Sequence[int]
) -> Windows:
    starts = dict(zip(axes, ops.unstack(indices, -1)))
    return Windows(x.shape, list(sizes), starts, indices.shape[:-1], *batch)


def in_xla_order(rank: int, window_axes: Sequence[int]) -> list[int]:
    """XLA's axis for each of the IR's, which has the positions first."""
    return [*(axis for axis in range(rank) if axis not in window_axes), *window_axes]


def gather(
    step: Step,
    x: Array,
    indices: Array,
    dimension_numbers: Any,
    slice_sizes: Sequence[int],
    mode: Mode,
    fill_value: Any,
    **_: Any,
) -> Any:
    offset_axes, _dropped, axes, *batch = dimension_numbers
    order = in_xla_order(len(step.shape), offset_axes)
    windows = windows_at(x, indices, axes, slice_sizes, *batch)
    if not windows.starts:  # it has only batch axes
        return broadcast(
            ops.transpose(x, [a for _, a in sorted(zip(*batch[::-1]))]),
            step.shape,
            sorted(batch[1]),
        )
    fills = mode == Mode.FILL_OR_DROP
    with_zeros = fills and (x.dtype == "key" or fill_value == 0)
    read = windows.apply("gather", x, drop=with_zeros)
    if fills and not with_zeros:
        fill = _arrays.constant(fill_value, step.outputs[0].update(shape=()))
        read = ops.where(windows.fit(), read, fill)
    return ops.transpose(
        read.reshape([step.shape[axis] for axis in order]), np.argsort(order).tolist()
    )


def scatter_with(write: Callable[[Windows, Array, Array, bool, bool], Array]) -> Rule:
    def rule(
        step: Step,
        x: Array,
        indices: Array,
        values: Array,
        dimension_numbers: Any,
        mode: Mode,
        unique_indices: bool,
        **params: Any,
    ) -> Array:
        if step.equation.primitive.name == "scatter" and params["update_jaxpr"] is not None:
            step.refuse("x.at[i].apply")
        if 0 in values.shape:
            return x
        if x.rank == len(dimension_numbers.operand_batching_dims):  # the IR needs an axis to index
            numbers = dimension_numbers._replace(inserted_window_dims=(x.rank,))
            return rule(
                step,
                x.reshape([*x.shape, 1]),
                indices,
                values,
                numbers,
                mode,
                unique_indices,
                **params,
            ).reshape(x.shape)
        window_axes, dropped, axes, *batch = dimension_numbers
        lengths = (values.shape[axis] for axis in window_axes)
        sizes = [1 if axis in (*dropped, *batch[0]) else next(lengths) for axis in range(x.rank)]
        windows = windows_at(x, indices, axes, sizes, *batch)
        stacked = ops.transpose(values, in_xla_order(values.rank, window_axes)).reshape(
            windows.stacked
        )
        return write(
            windows, x, stacked, bool(unique_indices) or not windows.positions, mode != Mode.CLIP
        )

    return rule


def by_element(
    combine: Callable[..., Array], combine_at: Callable[..., Array]
) -> Callable[..., Array]:
    def write(windows: Windows, x: Array, values: Array, unique: bool, drop: bool) -> Array:
        if unique:
            return windows.write(
                x, combine(windows.apply("gather", x), values), False, unique, drop
            )
        size = math.prod(x.shape)
        places = windows.apply("gather", ops.arange(size, "i64").reshape(x.shape))
        places = ops.where(windows.fit(), places, size) if drop else places
        return combine_at(x.reshape([size]), places, values).reshape(x.shape)

    return write


def add(windows: Windows, x: Array, values: Array, unique: bool, drop: bool) -> Array:
    if x.dtype == "bool":
        return by_element(ops.maximum, ops.max_at)(windows, x, values, unique, drop)
    return windows.write(x, values, True, unique, drop)


def one_window(x: Array, sizes: Sequence[int], starts: Sequence[Array]) -> Windows:
    moving = {axis: start for axis, start in enumerate(starts) if sizes[axis] < x.shape[axis]}
    return Windows(x.shape, list(sizes), moving, [])


def dynamic_slice(step: Step, x: Array, *starts: Array, **_: Any) -> Array:
    return x if step.shape == x.shape else one_window(x, step.shape, starts).apply("gather", x)


def dynamic_update_slice(step: Step, x: Array, values: Array, *starts: Array) -> Array:
    if values.shape == x.shape or 0 in values.shape:
        return x if 0 in values.shape else values
    return one_window(x, values.shape, starts).write(x, values, unique=True)


RULES: dict[str, Rule] = {
    "gather": gather,
    "scatter": scatter_with(
        lambda windows, x, values, unique, drop: windows.write(x, values, False, unique, drop)
    ),
    "scatter-add": scatter_with(add),
    "scatter-sub": scatter_with(
        lambda windows, x, values, *flags: add(windows, x, -values, *flags)
    ),
    "scatter-mul": scatter_with(by_element(operator.mul, ops.multiply_at)),
    "scatter-max": scatter_with(by_element(ops.maximum, ops.max_at)),
    "scatter-min": scatter_with(by_element(ops.minimum, ops.min_at)),
    "dynamic_slice": dynamic_slice,
    "dynamic_update_slice": dynamic_update_slice,
}
