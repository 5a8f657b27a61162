"""Tracing a jaxpr into weft, an equation at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, repeat
from typing import Any, NoReturn, TypeAlias

import jax
from jax.extend.core import Literal

from weft import _arrays, _jax, _native
from weft._native import Array, Error, Function

# It is given the Step, the operands, and the params by name.
Rule: TypeAlias = Callable[..., Any]
Source = tuple[str, int]


def jaxpr_of(fun: Callable[..., Any], avals: Sequence[_jax.Aval]) -> _jax.Jaxpr:
    return _jax.pruned(jax.make_jaxpr(fun)(*avals))


def is_still(x: Array) -> bool:
    """Whether it is known to have no derivative. Some of JAX's rules insist on that."""
    return x.dtype[0] not in "fc" and x.dtype != "bf16" or getattr(x, "is_still", False)


def marked(arrays: Sequence[Array], still: Iterable[bool]) -> Sequence[Array]:
    for x in compress(arrays, still):
        vars(x)["is_still"] = True
    return arrays


def apply(op: str, inputs: Sequence[Array], /, *bodies: Function, **attributes: Any) -> list[Array]:
    """One op of the IR, with the attributes that its text has."""
    words = []
    for name, value in attributes.items():
        if isinstance(value, bool):
            words += [name] * value
        elif isinstance(value, list | tuple | range):
            words.append(f"{name}=[{','.join(map(str, value))}]")
        else:
            words.append(f"{name}={value}")
    return _native.apply(op, inputs, " ".join(words), bodies)


@dataclass
class Translator:
    rules: Mapping[str, Rule]
    # Whether the result may be differentiated, and so needs JAX's custom derivatives and remats.
    keeps_rules: bool = False
    order: int = 0  # of the derivative that it is for
    # weft refers to these weakly, as Python's collector cannot see a cycle through C++.
    callbacks: list[Callable[..., None]] = field(default_factory=list)
    constants: dict[int, tuple[Any, Array]] = field(default_factory=dict)

    def run(
        self, jaxpr: _jax.Jaxpr, args: Sequence[Array], source: Source = ("", 0)
    ) -> list[Array]:
        """Equations of JAX's own functions have no line, and take `source`."""
        inner, consts = _jax.parts_of(jaxpr)
        values = dict(zip(inner.invars, args, strict=True))
        values |= {var: self._constant(x, var.aval) for var, x in zip(inner.constvars, consts)}

        def read(x: Any) -> Array:
            return self._constant(x.val, x.aval) if isinstance(x, Literal) else values[x]

        for equation in inner.eqns:
            step = Step(self, equation, _jax.source_of(equation) or source)
            values.update(zip(equation.outvars, step.translate(read), strict=True))
        return _native.attributed("jit", *source, lambda: [read(x) for x in inner.outvars])

    def function(self, jaxpr: _jax.Jaxpr, *first: Array, source: Source = ("", 0)) -> Function:
        """Of the arguments after `first`, which it captures."""
        types = [_arrays.type_of(x.aval) for x in _jax.parts_of(jaxpr)[0].invars[len(first) :]]
        return _native.build(types, lambda rest: self.run(jaxpr, [*first, *rest], source))

    def _constant(self, x: Any, aval: _jax.Aval) -> Array:
        if aval.shape == () or aval.dtype not in _arrays.DTYPES or aval.dtype == jax.dtypes.float0:
            return _arrays.constant(x, aval)  # these belong to the trace that is open
        if id(x) not in self.constants:
            self.constants[id(x)] = x, _arrays.constant(x, aval)
        return self.constants[id(x)][1]


@dataclass
class Step:
    """One equation, as its rule sees it."""

    translator: Translator
    equation: _jax.Equation
    source: Source

    @property
    def inputs(self) -> list[_jax.Aval]:
        return [x.aval for x in self.equation.invars]

    @property
    def outputs(self) -> list[_jax.Aval]:
        return [y.aval for y in self.equation.outvars]

    @property
    def dtype(self) -> str:
        return _arrays.dtype_of(self.outputs[0])

    @property
    def shape(self) -> list[int]:
        return list(self.outputs[0].shape)

    def run(self, jaxpr: _jax.Jaxpr, args: Sequence[Array]) -> list[Array]:
        return self.translator.run(jaxpr, args, self.source)

    def function(self, jaxpr: _jax.Jaxpr, *first: Array) -> Function:
        return self.translator.function(jaxpr, *first, source=self.source)

    def require(self, condition: Array, message: str) -> None:
        """An assertion, for when the program runs."""
        _native.assert_that(condition, message.replace("{", "{{").replace("}", "}}"), *self.source)

    def using(self, **changes: Any) -> "Step":
        return replace(self, translator=replace(self.translator, **changes))

    def refuse(self, what: str = "this primitive", remedy: str = "") -> NoReturn:
        remedy = remedy or "Write that part with other ops, or keep it outside weft."
        raise Error(f"{self._place()}weft does not cover {what}.\n  {remedy}")

    def translate(self, read: Callable[[Any], Array]) -> list[Array]:
        name = self.equation.primitive.name
        rule = self.translator.rules.get(name) or self.translator.rules["*"]
        results: list[Array] = []

        def body() -> list[Array]:
            if not self.equation.effects and all(0 in y.shape for y in self.outputs):
                results.extend(map(_arrays.zeros, self.outputs))
                return []
            args = list(map(read, self.equation.invars))
            made = rule(self, *args, **self.equation.params)
            results.extend(made if isinstance(made, list | tuple) else [made])
            if self.translator.keeps_rules:
                marked(results, repeat(name == "stop_gradient" or all(map(is_still, args))))
            return []

        try:
            wanted = [_arrays.type_of(y) for y in self.outputs]
            _native.attributed(name, *self.source, body)
        except Error as error:
            if str(error).startswith("weft has"):
                raise Error(f"{self._place()}{error}") from None
            raise
        if [(y.dtype, tuple(y.shape)) for y in results] != wanted:
            self.refuse(f"it from {self.inputs} to {self.outputs}")
        return results

    def _place(self) -> str:
        file, line = self.source
        return f"{f'{file}:{line}: ' if file else ''}{self.equation.primitive.name}: "
