"""Storing a JAX function for C++."""

import os
from collections.abc import Callable
from typing import Any

import jax

from weft import _jax
from weft._jit import trace
from weft._rules import RULES
from weft._translate import Translator


def export(fun: Callable[..., Any], path: str | os.PathLike[str], /, *args: Any) -> None:
    """Writes `fun`, at the types of `args`, for load_function and weft-compile.

    The stored function takes the leaves of the arguments in order, and gives those of the result.
    An argument may be a jax.ShapeDtypeStruct. Large constants go in PATH.safetensors.
    """
    jaxpr = _jax.pruned(trace(jax.jit(fun), *args).jaxpr)
    Translator(RULES, keeps_rules=True).function(jaxpr).save(os.fspath(path))
