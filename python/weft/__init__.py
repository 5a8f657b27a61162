"""Runs JAX functions on weft, or exports them to C++."""

from weft._export import export
from weft._jit import Jitted, jit
from weft._native import Error

__all__ = ["Error", "Jitted", "export", "jit"]
