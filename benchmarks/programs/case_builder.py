"""Traces Python functions into the program format of tests/conformance/README.md."""

import inspect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Function = Callable[..., Any]

_bodies: list[list[Json]] = []  # of the functions being traced, innermost last
_names = itertools.count()


def _binary(name: str) -> tuple[Function, Function]:
    return lambda a, b: op(name, a, b), lambda a, b: op(name, b, a)


@dataclass(frozen=True)
class Value:
    """A named array. Its shape is unknown here; whoever runs the program checks it."""

    name: str

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("subtract")
    __mul__, __rmul__ = _binary("multiply")
    __truediv__, __rtruediv__ = _binary("divide")
    __matmul__, __rmatmul__ = _binary("matmul")
    __lt__, __gt__ = _binary("less")

    def __neg__(self) -> "Value":
        return op("negative", self)

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> "Value":
        parts = index if isinstance(index, tuple) else (index,)
        slices = [[s.start, s.stop, s.step] if isinstance(s, slice) else s for s in parts]
        return op("slice", self, slices=slices)


def _fresh(count: int) -> list[Value]:
    return [Value(f"v{next(_names)}") for _ in range(count)]


def ops(count: int, name: str, /, *inputs: Value | float, **attributes: Any) -> list[Value]:
    """Appends a statement with `count` results to the function being traced."""
    results = _fresh(count)
    operands = [x.name if isinstance(x, Value) else x for x in inputs]
    _bodies[-1].append({"out": [v.name for v in results], "op": name, "in": operands, **attributes})
    return results


def op(name: str, *inputs: Value | float, **attributes: Any) -> Value:
    return ops(1, name, *inputs, **attributes)[0]


def trace(f: Function) -> Json:
    """`f` takes a Value for each parameter, and returns one or a sequence of them."""
    params = _fresh(len(inspect.signature(f).parameters))
    _bodies.append([])
    out = f(*params)
    results = [out] if isinstance(out, Value) else out
    return {
        "params": [v.name for v in params],
        "body": _bodies.pop(),
        "results": [v.name for v in results],
    }


def _call(name: str, f: Function, inputs: Sequence[Value], **attributes: Any) -> list[Value]:
    fn = trace(f)
    return ops(len(fn["results"]), name, *inputs, fn=fn, **attributes)


def scan(f: Function, carry: Sequence[Value], xs: Sequence[Value], length: int) -> list[Value]:
    return _call("scan", f, [*carry, *xs], num_carry=len(carry), length=length)


def while_loop(test: Function, f: Function, *carry: Value) -> list[Value]:
    return _call("while_loop", f, carry, test=trace(test))


def vmap(f: Function, *xs: Value) -> list[Value]:
    fn = trace(f)
    count = len(fn["results"])
    return ops(count, "vmap", *xs, fn=fn, in_axes=[0] * len(xs), out_axes=[0] * count)


def grad(f: Function, *xs: Value) -> list[Value]:
    return ops(len(xs), "grad", *xs, fn=trace(f), argnums=list(range(len(xs))))


def full(value: float, *shape: int, dtype: str = "f32") -> Value:
    return op("full", shape=shape, value=value, dtype=dtype)


def uniform(low: float, high: float, *shape: int) -> Json:
    """A seeded input; the generator gives it its seed."""
    return {"dtype": "f32", "shape": shape, "min": low, "max": high}


def centered(radius: float, *shape: int) -> Json:
    return uniform(-radius, radius, *shape)
