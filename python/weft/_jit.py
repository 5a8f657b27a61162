"""The stand-in for jax.jit."""

import functools
import threading
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax

from weft import _arrays, _jax, _native
from weft._native import Array, Error, ops
from weft._rules import RULES
from weft._translate import Translator

MAX_PROGRAMS = 256

_thread = threading.local()


def trace(jitted: Any, /, *args: Any, **kwargs: Any) -> Any:
    """JAX's trace of a call, inside which other weft.jit functions are plain calls."""
    _thread.depth = getattr(_thread, "depth", 0) + 1
    try:
        return jitted.trace(*args, **kwargs)
    finally:
        _thread.depth -= 1


class _Program(NamedTuple):
    compiled: _native.Compiled
    donated: Sequence[int]
    results: Sequence[_jax.Aval]
    tree: Any
    callbacks: Sequence[Any]
    is_plain: bool


class Jitted:
    """What `jit` returns."""

    def __init__(self, fun: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, fun, updated=())
        self._jitted = jax.jit(fun, **options)
        self._programs: dict[Any, _Program] = {}
        self._positions, self._names = _jax.static_arguments(self._jitted)
        _jax.clear_with_jax(self)

    def __deepcopy__(self, memo: Any) -> "Jitted":
        return self

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(_thread, "depth", 0) or jax.config.jax_disable_jit:
            return self._jitted(*args, **kwargs)
        leaves, avals, program = self._find(args, kwargs)
        if program.donated:
            given = self._donate(leaves, avals, program.donated)
        else:
            given = list(map(_arrays.lend, leaves, avals))
        if program.is_plain:  # this way is a third quicker
            gpu, capsules = program.compiled.call_for_capsules(given)
            device = _arrays.device_of(gpu)
            return program.tree.unflatten([_jax.from_capsule(y, device, None) for y in capsules])
        results = zip(program.compiled(given), program.results)
        return program.tree.unflatten(
            [_arrays.to_jax(*pair, bool(program.donated)) for pair in results]
        )

    def plan(self, /, *args: Any, **kwargs: Any) -> str:
        """The loops and kernels of a call with these arguments, with their lines of Python."""
        leaves, avals, program = self._find(args, kwargs)
        return program.compiled.compile(list(map(_arrays.lend, leaves, avals))).plan()

    def profile(self, /, *args: Any, **kwargs: Any) -> str:
        """The time that such a call spends in each kernel. Nothing is donated."""
        leaves, avals, program = self._find(args, kwargs)
        return program.compiled.profile(list(map(_arrays.lend, leaves, avals)))

    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        return trace(self._jitted, *args, **kwargs).out_info

    def cache_clear(self) -> None:
        self._programs.clear()

    def clear_cache(self) -> None:
        self.cache_clear()
        self._jitted.clear_cache()

    def _find(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[list[Any], tuple[Any, ...], _Program]:
        has_statics = self._positions or self._names
        statics, dynamic = (
            self._without_statics(args, kwargs) if has_statics else ((), (args, kwargs))
        )
        leaves, tree = _jax.flatten(dynamic)
        avals = tuple([x.aval if type(x) is _jax.ArrayImpl else _type_of_other(x) for x in leaves])
        signature = tree, avals, statics, _jax.trace_context()
        try:
            return leaves, avals, self._programs[signature]
        except (KeyError, TypeError):  # for a static argument that has no hash, JAX has the message
            pass
        program = self._compile(trace(self._jitted, *args, **kwargs))
        # Now, so that a failure costs no donated argument.
        program.compiled.compile(list(map(_arrays.lend, leaves, avals)))
        for oldest in list(self._programs)[: 1 - MAX_PROGRAMS]:
            self._programs.pop(oldest, None)
        self._programs[signature] = program
        return leaves, avals, program

    def _without_statics(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        rest: dict[int | str, Any] = {**dict(enumerate(args)), **kwargs}  # type: ignore[dict-item]
        chosen = [i + len(args) if i < 0 else i for i in self._positions] + list(self._names)
        statics = [(key, rest.pop(key)) for key in chosen if key in rest]
        positional = [rest.pop(i, None) for i in range(len(args))]
        return tuple((key, type(value), value) for key, value in statics), (positional, rest)

    @staticmethod
    def _compile(traced: Any) -> _Program:
        jaxpr, translator = _jax.pruned(traced.jaxpr), Translator(RULES)
        donated = [info.donated for info in jax.tree.leaves(traced.args_info)]
        if len(donated) != len(jaxpr.in_avals):  # JAX makes the tracers that it captures arguments
            if _jax.is_outside_transforms():
                raise jax.errors.UnexpectedTracerError(
                    "a weft.jit function used a traced value whose transform or loop had ended."
                )
            raise Error(_arrays.UNDER_A_TRANSFORM)

        def body(stored: list[Array]) -> list[Array]:
            args = [
                ops.wrap_key_data(x) if _arrays.is_key(a) else x
                for x, a in zip(stored, jaxpr.in_avals)
            ]
            results = translator.run(jaxpr, args)
            return [ops.key_data(y) if y.dtype == "key" else y for y in results]

        function = _native.build([_arrays.stored_type_of(a) for a in jaxpr.in_avals], body)
        positions = [i for i, is_donated in enumerate(donated) if is_donated]
        is_plain = not positions and all(map(_arrays.is_plain, jaxpr.out_avals))
        compiled = _native.Compiled(function, donated)
        return _Program(
            compiled, positions, jaxpr.out_avals, traced.out_tree, translator.callbacks, is_plain
        )

    @staticmethod
    def _donate(leaves: list[Any], avals: Sequence[Any], donated: Iterable[int]) -> list[Any]:
        given = {i: _arrays.reclaim(leaves[i], avals[i]) for i in donated}
        lent = [given[i] if i in given else _arrays.lend(x, avals[i]) for i, x in enumerate(leaves)]
        for i in given:
            if isinstance(leaves[i], jax.Array):
                leaves[i].delete()
        return lent


def _type_of_other(x: Any) -> _jax.Aval:
    if _jax.is_tracer(x):
        raise Error(_arrays.UNDER_A_TRANSFORM)
    return jax.typeof(x)


def jit(
    fun: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Sequence[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Sequence[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    inline: bool = False,
    keep_unused: bool = False,
) -> Any:
    """As jax.jit, but weft compiles and runs the function. The last two options change nothing."""
    configured = functools.partial(
        Jitted,
        static_argnums=static_argnums,
        static_argnames=static_argnames,
        donate_argnums=donate_argnums,
        donate_argnames=donate_argnames,
    )
    return configured if fun is None else configured(fun)
