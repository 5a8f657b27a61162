import jax
import numpy as np

import weft


def as_numpy(x):
    if jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key):
        x = jax.random.key_data(x)
    return np.asarray(x)


def assert_same(got, want, tolerance=1e-5):
    """Floats agree to `tolerance`, relative to the largest of each array."""
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want)):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        a, b = as_numpy(a), as_numpy(b)
        if b.dtype.kind in "biu":
            np.testing.assert_array_equal(a, b)
        elif b.dtype != jax.dtypes.float0:
            a, b = a.astype(np.complex128), b.astype(np.complex128)
            scale = np.abs(b[np.isfinite(b)]).max(initial=0)
            np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * max(scale, 1e-3))


def assert_as_jax(fun, *args, tolerance=1e-5):
    assert_same(weft.jit(fun)(*args), jax.jit(fun)(*args), tolerance)
