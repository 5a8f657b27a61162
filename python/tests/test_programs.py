import jax
import pytest
from checks import assert_as_jax

from jax_programs import PROGRAMS


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    with jax.enable_x64(True):
        fun, args = PROGRAMS[name]()
        is_single = any(x.dtype == "float32" for x in jax.tree.leaves(args) if hasattr(x, "dtype"))
        assert_as_jax(fun, *args, tolerance=2e-4 if is_single else 1e-6)
