"""Keys and bits. weft has the streams of JAX's default generator; others run JAX's code."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from weft import _jax, _native
from weft._native import Array, ops
from weft._rules.derivatives import by_definition
from weft._translate import Rule, Step, apply


def for_each_key(op: Callable[..., Array], *args: Array) -> Array:
    if args[0].rank == 0:
        return op(*args)
    return _native.vmap(lambda one: [for_each_key(op, *one)], args)[0]


def if_default(rule: Rule) -> Rule:
    def chosen(step: Step, *args: Array, **params: Any) -> Any:
        generator = params.get("impl") or _jax.generator_of(step.inputs[0])
        is_default = generator.name == "threefry2x32" and jax.config.jax_threefry_partitionable
        return (rule if is_default and len(step.outputs) == 1 else by_definition)(
            step, *args, **params
        )

    return chosen


def bits(step: Step, keys: Array, shape: Sequence[int], **_: Any) -> Array:
    drawn = "u64" if step.dtype == "u64" else "u32"
    return for_each_key(lambda key: ops.bits(key, shape, drawn), keys).astype(step.dtype)


def hashed(step: Step, names: Sequence[str], words: Sequence[Array]) -> list[Array]:
    """The IR's hashes take and give pairs of words."""
    wide = [ops.broadcast_to(word, step.shape).astype("u64") for word in words]
    pairs = [(high << 32) | low for high, low in zip(wide[::2], wide[1::2])]
    return [word for name in names for word in halves(apply(name, pairs)[0])]


def halves(pair: Array) -> list[Array]:
    return [(pair >> 32).astype("u32"), pair.astype("u32")]


RULES: dict[str, Rule] = {
    "random_wrap": lambda step, words, **_: ops.wrap_key_data(words),
    "random_unwrap": lambda step, keys: ops.key_data(keys),
    "random_seed": if_default(lambda step, seeds, **_: ops.key(seeds)),
    "random_split": if_default(
        lambda step, keys, shape, **_: for_each_key(lambda key: ops.split_key(key, shape), keys)
    ),
    "random_fold_in": if_default(
        lambda step, *args, **_: for_each_key(
            ops.fold_in, *(ops.broadcast_to(x, step.shape) for x in args)
        )
    ),
    "random_bits": if_default(bits),
    "iota_2x32_shape": lambda step, **_: halves(
        ops.arange(step.outputs[0].size, "u64").reshape(step.shape)
    ),
    "threefry2x32": lambda step, *words: hashed(step, ["threefry"], words),
    "philox4x32": lambda step, *words: hashed(step, ["philox_high", "philox_low"], words),
}
