"""All that weft takes from the private modules of JAX and of Equinox, in each release."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax._src import config, core, debugging, source_info_util, tree_util, util
from jax._src.interpreters import mlir, partial_eval
from jax._src.lax import special
from jax._src.random import core as samplers
from jax._src.random import prng
from jax.extend.core import ClosedJaxpr
from jaxlib import _jax

Aval: TypeAlias = Any
Jaxpr: TypeAlias = Any
Equation: TypeAlias = Any

# Whatever else makes a function trace differently, such as the switch for 64 bits.
trace_context: Callable[[], Any] = config.trace_context
is_outside_transforms: Callable[[], bool] = core.trace_state_clean
KeyArray: Any = prng.PRNGKeyArray
ArrayImpl: Any = _jax.ArrayImpl
flatten: Callable[[Any], tuple[list[Any], Any]] = tree_util.default_registry.flatten
from_capsule: Callable[[Any, Any, None], Any] = _jax.dlpack_managed_tensor_to_buffer


def to_capsule(x: Any) -> Any:
    """None for an array that is deleted, or is on several devices."""
    if x.is_deleted() or len(x._arrays) != 1:
        return None
    # Deleting an array aborts the process while a capsule refers to it, but not to its shard.
    return _jax.buffer_to_dlpack_managed_tensor(x._fully_replicated_shard())


def static_arguments(jitted: Any) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """The positions and the names, each filled in from the other as JAX has done it."""
    return jitted._jit_info.static_argnums, jitted._jit_info.static_argnames


def clear_with_jax(cache: Any) -> None:
    """While it lives, jax.clear_caches calls its cache_clear."""
    util.register_cache(cache, "weft.jit")


def with_aval(x: Any, aval: Aval) -> Any:
    return x._rewrap_with_aval_and_sharding(aval, x.sharding)


def words_of(keys: Any) -> Any:
    return keys._base_array


def generator_of(aval: Aval) -> Any:
    return aval.dtype._impl


def parts_of(jaxpr: Jaxpr) -> tuple[Jaxpr, Sequence[Any]]:
    """An open jaxpr, and the values of its constvars."""
    return (jaxpr.jaxpr, jaxpr.consts) if isinstance(jaxpr, ClosedJaxpr) else (jaxpr, ())


def pruned(jaxpr: Jaxpr) -> Jaxpr:
    """Without what no result needs. JAX never raises an error from that."""
    inner, consts = parts_of(jaxpr)
    kept, _ = partial_eval.dce_jaxpr(inner, [True] * len(inner.outvars), instantiate=True)
    return ClosedJaxpr(kept, consts)


def source_of(equation: Equation) -> tuple[str, int] | None:
    frame = source_info_util.user_frame(equation.source_info.traceback)
    return (frame.file_name, frame.start_line) if frame else None


source_info_util.register_exclusion(__file__.removesuffix("_jax.py"))


def scan_counts(params: dict[str, Any]) -> tuple[int, int]:
    """Of its consts and its carry."""
    if "num_consts" in params:
        return params["num_consts"], params["num_carry"]
    consts, carry, _ = params["ft_in"].unpack()
    return len(consts), len(carry)


def as_function(equation: Equation) -> Callable[..., list[Any]]:
    def call(*args: Any) -> list[Any]:
        out = equation.primitive.bind(*args, **equation.primitive.get_bind_params(equation.params))
        return list(out) if equation.primitive.multiple_results else [out]

    return call


def definition_of(equation: Equation) -> Callable[..., Any] | None:
    """The JAX code that a primitive stands for, if it has some."""
    primitive, params = equation.primitive, equation.params
    if primitive.name.startswith("random_"):
        return _random_definition(equation)
    if primitive.is_high(*(x.aval for x in equation.invars), **params):
        return partial(primitive.to_lojax, **params)
    entry = mlir._lowerings.get(primitive)
    rule = getattr(entry, "rule", None)
    if getattr(rule, "__qualname__", "").startswith("lower_fun."):
        return partial(inspect.getclosurevars(rule).nonlocals["fun"], **params)  # type: ignore[arg-type]
    if isinstance(rule, partial) and rule.func.__name__ in _WIDENING_LOWERINGS:
        return partial(_in_single_precision_at_least, rule.args[0])
    return None


# Those of sinpi and its like, whose first argument is the definition.
_WIDENING_LOWERINGS = ("_trig_unary_lowering", "_trig_binary_lowering", "_exp_log_unary_lowering")


def _in_single_precision_at_least(fun: Callable[..., Any], *args: Any) -> Any:
    wide = jnp.promote_types(args[0].dtype, "float32")
    return fun(*jnp.broadcast_arrays(*(x.astype(wide) for x in args))).astype(args[0].dtype)


def _random_definition(equation: Equation) -> Callable[..., Any] | None:
    name = equation.primitive.name
    params = {key: value for key, value in equation.params.items() if key != "out_sharding"}
    if name == "random_gamma":
        gamma = getattr(samplers, "_gamma_impl_local", None) or samplers._gamma_impl
        return partial(gamma, **params, use_vmap=True)
    if name == "random_gamma_grad":
        return special.random_gamma_grad
    if name == "random_poisson":
        return partial(samplers._poisson_impl_local, **params)
    if name == "random_seed":
        return lambda x: prng.random_wrap(prng.random_seed_impl_base(x, **params), **params)
    aval = equation.invars[0].aval
    impl, unwrap = generator_of(aval), prng.random_unwrap
    wrap = partial(prng.random_wrap, impl=impl)
    definitions: dict[str, Callable[..., Any]] = {
        "random_bits": lambda k: prng.random_bits_impl_base(impl, unwrap(k), k.ndim, **params),
        "random_split": lambda k: wrap(
            prng.random_split_impl_base(impl, unwrap(k), k.ndim, **params)
        ),
        "random_fold_in": lambda k, x: wrap(
            prng.random_fold_in_impl_base(impl, unwrap(k), x, k.shape)
        ),
    }
    return definitions.get(name)


def printer_of(params: dict[str, Any]) -> Callable[..., Any]:
    """What a debug_print calls with its operands."""
    return lambda *args: debugging.debug_print_impl(*args, **params)


def equinox_messages(params: dict[str, Any]) -> Sequence[str] | None:
    """If a pure_callback is part of Equinox's error_if, those of which it raises one."""
    callback = params["callback"].callback_func
    if getattr(callback, "__module__", "") != "equinox._errors":
        return None
    messages: Sequence[str] = inspect.getclosurevars(callback).nonlocals["msgs"]
    return messages if callback.__name__ == "raises" else ()


def is_tracer(x: Any) -> bool:
    return isinstance(x, jax.core.Tracer)
