"""Loops, branches, calls and effects."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from weft import _arrays, _jax, _native
from weft._native import Array, ops
from weft._rules.shapes import broadcast
from weft._translate import Rule, Step, apply


def scan(
    step: Step, *args: Array, jaxpr: Any, length: int, reverse: bool, **params: Any
) -> list[Array]:
    consts, carry = _jax.scan_counts(params)
    body = step.function(jaxpr, *args[:consts])
    return apply("scan", args[consts:], body, length=length, num_carry=carry, reverse=bool(reverse))


def while_loop(
    step: Step, *args: Array, cond_jaxpr: Any, cond_nconsts: int, body_jaxpr: Any, body_nconsts: int
) -> list[Array]:
    first = cond_nconsts + body_nconsts
    test = step.function(cond_jaxpr, *args[:cond_nconsts])
    body = step.function(body_jaxpr, *args[cond_nconsts:first])
    lanes = range(len(cond_jaxpr.out_avals[0].shape))
    if not lanes:
        return apply("while", args[first:], test, body)

    # vmap has left a test for each lane, and each keeps its carry once that has failed.
    def any_active(state: list[Array]) -> list[Array]:
        return apply("reduce", state[:1], op="max", axes=lanes, any_lane=True)

    def advance(state: list[Array]) -> list[Array]:
        active, *carry = state
        pairs = zip(body(carry), carry)
        carry = [ops.where(broadcast(active, old.shape, lanes), new, old) for new, old in pairs]
        return [*test(carry), *carry]

    start = [*test(args[first:]), *args[first:]]
    types = [(x.dtype, x.shape) for x in start]
    return apply("while", start, _native.build(types, any_active), _native.build(types, advance))[
        1:
    ]


def own_platform(platforms: Sequence[Sequence[str] | None]) -> int:
    """The code for any platform comes first, as that for the CPU may call into XLA's libraries."""
    return (
        platforms.index(None)
        if None in platforms
        else next(i for i, names in enumerate(platforms) if "cpu" in (names or ()))
    )


def cond(
    step: Step, index: Array, *args: Array, branches: Sequence[Any], branches_platforms: Any = None
) -> list[Array]:
    if branches_platforms is not None:
        return step.run(branches[own_platform(branches_platforms)], args)
    return apply("cond", [index.astype("i32"), *args], *map(step.function, branches))


def call(step: Step, *args: Array, **params: Any) -> list[Array]:
    return step.run(params.get("jaxpr") or params["call_jaxpr"], args)


def remat(
    step: Step, *args: Array, jaxpr: Any, differentiated: bool, prevent_cse: Any, **_: Any
) -> list[Array]:
    if (
        differentiated and prevent_cse
    ):  # or it would be merged with the forward pass, and that be saved
        args = tuple(apply("opaque", [x])[0] for x in args)
    return (
        apply("remat", args, step.function(jaxpr))
        if step.translator.keeps_rules
        else step.run(jaxpr, args)
    )


def pure_callback(step: Step, *args: Array, **params: Any) -> list[Array]:
    messages = _jax.equinox_messages(params)
    if messages is None:
        step.refuse("a call back into Python for a result")
    for i, message in enumerate(messages):
        step.require(ops.not_equal(args[0], i), str(message))
    return [_arrays.zeros(y) for y in step.outputs]


def effect(step: Step, args: Sequence[Array], action: Callable[..., Any]) -> list[Array]:
    if step.outputs:
        step.refuse("a call back into Python for a result")
    if step.translator.keeps_rules:
        step.refuse("it in a stored function, which has no Python", "Take it out before exporting.")
    avals = step.inputs

    def run(values: list[Array]) -> None:
        action(*map(_arrays.to_jax, values, avals))

    step.translator.callbacks.append(run)
    _native.callback(weakref.proxy(run), [ops.key_data(x) if x.dtype == "key" else x for x in args])
    return []


RULES: dict[str, Rule] = {
    "scan": scan,
    "while": while_loop,
    "cond": cond,
    "platform_index": lambda step, platforms: ops.full((), own_platform(platforms), step.dtype),
    **dict.fromkeys(("jit", "closed_call", "eval_jaxpr", "composite", "xla_metadata_call"), call),
    "remat2": remat,
    "pure_callback": pure_callback,
    "debug_callback": lambda step, *args, callback, **_: effect(step, args, callback),
    "io_callback": lambda step, *args, callback, **_: effect(step, args, callback),
    "debug_print": lambda step, *args, **params: effect(step, args, _jax.printer_of(params)),
    "dce_sink": lambda *_, **__: [],
}
