"""Functions with derivatives of their own, and primitives that JAX defines by other primitives.

Under weft.jit JAX has already differentiated, so only the function matters. A stored one keeps its
rule, which is traced from what JAX makes of the equation.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import jaxprs_in_params

from weft import _arrays, _jax, _native
from weft._native import Array, ops
from weft._translate import Rule, Step, is_still, jaxpr_of, marked

# A rule may call a function with a rule, often its own. A jaxpr does not say which, so each is
# followed, up to derivatives of this order.
MAX_ORDER = 3
# Their definitions have their derivatives.
PLAIN = {
    "select_if_vmap",
    "maybe_set",
    "broadcast_to",
    "one_minus_square",
    "polynomial",
    "symmetric_product",
}
SOLVERS = {"linear_solve", "vprim", "linear_call"}

Arrays = Sequence[Array]


def inexact(avals: Sequence[Any]) -> list[int]:
    return [i for i, aval in enumerate(avals) if jnp.issubdtype(aval.dtype, jnp.inexact)]


def primitives_in(jaxpr: Any) -> Iterator[str]:
    for equation in _jax.parts_of(jaxpr)[0].eqns:
        yield equation.primitive.name
        for inner in jaxprs_in_params(equation.params):
            yield from primitives_in(inner)


def merged(all_values: Sequence[Any], positions: Sequence[int], values: Sequence[Any]) -> list[Any]:
    given = dict(zip(positions, values, strict=True))
    return [given.get(i, x) for i, x in enumerate(all_values)]


class Derivative:
    """Of an equation, with respect to those of its operands after the consts that may move."""

    def __init__(self, step: Step, jaxpr: Any, consts: Arrays, still: Sequence[bool]) -> None:
        self.step, self.jaxpr, self.consts, self.still = step, jaxpr, consts, still
        self.arguments = step.inputs[len(consts) :]
        self.moving = [i for i, stays in enumerate(still) if not stays]
        self.moved = inexact(step.outputs)

    def operands(self, args: Arrays) -> list[Array]:
        return [*self.consts, *marked(args, self.still)]

    def primal(self, args: Arrays) -> Arrays:
        """Only a derivative with respect to the consts looks inside it."""
        step = self.step.using(keeps_rules=not all(map(is_still, self.consts)))
        return step.run(self.jaxpr, self.operands(args))

    def near(self, args: Sequence[Any]) -> tuple[Callable[..., Any], list[Any]]:
        """The equation as a function of what moves, which gives what is moved and then all."""
        positions = [len(self.consts) + i for i in self.moving]

        def function(*moving: Any) -> tuple[list[Any], list[Any]]:
            results = _jax.as_function(self.step.equation)(*merged(args, positions, moving))
            return [results[i] for i in self.moved], results

        return function, [args[i] for i in positions]

    def traced(self, jaxpr: Callable[[], Any], args: Arrays) -> Arrays | None:
        """If JAX or weft has no such derivative, taking it is an error that says why."""
        try:
            if self.step.translator.order == MAX_ORDER:
                raise NotImplementedError(f"its order is above {MAX_ORDER}")
            return self.step.using(order=self.step.translator.order + 1).run(jaxpr(), args)
        except Exception as error:  # a rule may raise anything, to say that it does not exist
            reason = f"{type(error).__name__}: {error}".partition("\n")[0]
            self.step.require(
                ops.full((), False, "bool"), f"this derivative could not be exported: {reason}"
            )
            return None

    @cached_property
    def pushforward(self) -> Any:
        count = len(self.step.inputs)

        def push(*given: Any) -> Any:
            _, moved, results = jax.jvp(
                *self.near(given[:count]), list(given[count:]), has_aux=True
            )
            return results, moved

        return jaxpr_of(push, [*self.step.inputs, *(self.arguments[i] for i in self.moving)])

    def is_transposable(self) -> bool:
        """Not if the tangents may go through a solver that only JAX knows to be linear."""
        try:
            return not SOLVERS.intersection(primitives_in(self.pushforward))
        except Exception:  # it may still have a pullback
            return False

    def jvp(self, args: Arrays, tangents: Arrays) -> tuple[Arrays, Arrays]:
        outputs = self.step.outputs
        out = self.traced(
            lambda: self.pushforward, [*self.operands(args), *(tangents[i] for i in self.moving)]
        )
        zeros = [_arrays.zeros(y) for y in outputs]
        if out is None:
            return self.primal(args), zeros
        return out[: len(outputs)], merged(zeros, self.moved, out[len(outputs) :])

    def forward(self, args: Arrays) -> tuple[Arrays, Arrays]:
        def save(*given: Any) -> Any:
            function, moving = self.near(given)
            _, pullback, results = jax.vjp(function, *moving, has_aux=True)
            residuals, self.pullback = jax.tree.flatten(pullback)
            self.residuals = [jax.typeof(x) for x in residuals]
            return results, residuals

        out = self.traced(lambda: jaxpr_of(save, self.step.inputs), self.operands(args))
        self.has_pullback = out is not None
        if out is None:
            return self.primal(args), []
        count = len(self.step.outputs)
        self.still_residuals = list(map(is_still, out[count:]))
        return out[:count], out[count:]

    def backward(self, residuals: Arrays, cotangents: Arrays) -> Arrays:
        """weft's cotangents are the conjugates of JAX's."""
        zeros, count = [_arrays.zeros(x) for x in self.arguments], len(residuals)
        if not self.has_pullback:
            return zeros

        def pull(*given: Any) -> Any:
            return self.pullback.unflatten(given[:count])(list(given[count:]))

        marked(residuals, self.still_residuals)
        avals = [*self.residuals, *(self.step.outputs[i] for i in self.moved)]
        out = self.traced(
            lambda: jaxpr_of(pull, avals),
            [*residuals, *(ops.conj(cotangents[i]) for i in self.moved)],
        )
        return zeros if out is None else merged(zeros, self.moving, [ops.conj(x) for x in out])


def with_rule(
    step: Step, jaxpr: Any, args: Arrays, num_consts: int = 0, is_reverse: bool = False
) -> Arrays:
    translator = step.translator
    if (
        not translator.keeps_rules
        or not inexact(step.outputs)
        or all(map(is_still, args[num_consts:]))
    ):
        return step.run(jaxpr, args)
    consts, args = args[:num_consts], args[num_consts:]
    rule = Derivative(step, jaxpr, consts, list(map(is_still, args)))
    if translator.order < MAX_ORDER and (is_reverse or not rule.is_transposable()):
        return _native.custom_vjp(rule.primal, rule.forward, rule.backward, args)
    return _native.custom_jvp(rule.primal, rule.jvp, args)


def by_definition(step: Step, *args: Array, **_: Any) -> Arrays:
    jaxpr = jaxpr_of(_jax.definition_of(step.equation) or step.refuse(), step.inputs)
    return (
        step.run(jaxpr, args)
        if step.equation.primitive.name in PLAIN
        else with_rule(step, jaxpr, args)
    )


def linear_solve(step: Step, *args: Array, const_lengths: Sequence[int], jaxprs: Any) -> Arrays:
    ends = list(accumulate(const_lengths, initial=0))
    matvec, _, solve, transposed = (args[start:end] for start, end in pairwise(ends))
    b = args[ends[-1] :]
    if not step.translator.keeps_rules:
        return step.run(jaxprs.solve, [*solve, *b])

    def adjoint_solve(y: Arrays) -> Arrays:
        if jaxprs.transpose_solve is None:
            step.require(
                ops.full((), False, "bool"), "this custom_linear_solve has no transpose_solve"
            )
            return y
        x = step.run(jaxprs.transpose_solve, [*transposed, *map(ops.conj, y)])
        return [ops.conj(part) for part in x[: len(b)]]

    solution = _native.custom_linear_solve(
        lambda x: step.run(jaxprs.matvec, [*matvec, *x]),
        b,
        lambda y: step.run(jaxprs.solve, [*solve, *y])[: len(b)],
        adjoint_solve,
    )
    if len(step.outputs) == len(b):
        return solution
    return [
        *solution,
        *step.run(jaxprs.solve, [ops.stop_gradient(x) for x in (*solve, *b)])[len(b) :],
    ]


RULES: dict[str, Rule] = {
    "custom_jvp_call": lambda step, *args, call_jaxpr, num_consts, **_: with_rule(
        step, call_jaxpr, args, num_consts
    ),
    "custom_vjp_call": lambda step, *args, call_jaxpr, num_consts, **_: with_rule(
        step, call_jaxpr, args, num_consts, True
    ),
    "custom_linear_solve": linear_solve,
    "*": by_definition,
}
