"""Where JAX and weft differ, and primitives that the conformance cases lack."""

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
import pytest
from checks import assert_as_jax
from jax import lax, random

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(2, 4, 6)).astype("float32")
SQUARE = (rng.normal(size=(3, 5, 5)) + np.eye(5)).astype("float32")
COMPLEX = (SQUARE + 1j * SQUARE[::-1]).astype("complex64")
IMAGE = rng.normal(size=(4, 6, 9, 8)).astype("float32")
KERNEL = rng.normal(size=(4, 3, 3, 2)).astype("float32")
INTS = np.array([7, -7, 0, 1, -1, 33, 2**31 - 1, -(2**31)], "int32")
ODD = np.array([2.5, -2.5, 0.49999997, -0.0, 0.0, 7, np.inf, -np.inf, np.nan], "float32")
FAR = np.array([-9, -1, 0, 3, 3, 4, 99])
KEY = random.key(3)


def pairwise(op):
    return lambda x: op(*jnp.meshgrid(x, x))


def with_gradient(f):
    return lambda *args: (f(*args), jax.grad(lambda a: jnp.sin(f(*a)).sum())(args))


def rebuilt(parts):
    return parts[0] * parts[1][..., None, :] @ parts[2], parts[1]


def draws(key):
    keys = jax.vmap(random.fold_in)(random.split(key, 3), jnp.arange(3))
    return keys, jax.vmap(lambda k: (random.normal(k, (5,)), random.bits(k, (3,), "uint8")))(keys)


CASES = {
    "div": (pairwise(lax.div), INTS),
    "div unsigned": (pairwise(lax.div), INTS.astype("uint8")),
    "rem": (pairwise(lax.rem), INTS),
    "rem floats": (pairwise(lax.rem), ODD),
    "shifts": (pairwise(lambda a, b: (a << b, a >> b, lax.shift_right_logical(a, b))), INTS),
    "bits": (lambda x: (lax.clz(x), lax.population_count(x), ~x, x**3, lax.mulhi(x, x)), INTS),
    "bitwise sums": (lambda x: [op.reduce(x) for op in (jnp.bitwise_or, jnp.bitwise_xor)], INTS),
    "round": (
        lambda x: (lax.round(x), jnp.round(x), jnp.sign(x), x.astype("int8"), jnp.cbrt(x)),
        ODD,
    ),
    "bitcast": (lambda x: (x.view("uint8"), x.view("int16").view("int32")), X),
    "precision": (lambda x: lax.reduce_precision(x, 8, 7), X),
    "select": (lambda i, x: lax.select_n(i % 3, x, -x, 2 * x), FAR, ODD[:7]),
    "special": (
        lambda x: (jnp.exp2(x), jsp.special.erfc(x), jsp.special.betainc(2.0, 3.0, x % 1)),
        X,
    ),
    "polygamma": (jax.hessian(lambda x: jsp.special.gammaln(x * x + 1).sum()), X[0]),
    "gather": (lambda x, i: [x.at[i].get(mode=mode) for mode in ("fill", "clip")], X, FAR),
    "gather windows": (
        jax.vmap(lambda x, i: lax.dynamic_slice(x, (i, 1), (2, 3))),
        IMAGE[:, 0],
        FAR[:4],
    ),
    "gather gradient": (with_gradient(lambda x: jnp.take_along_axis(x, jnp.argsort(Y), 1)), X),
    "scatter": (
        lambda x, i: [
            getattr(x.at[:, i], op)(Y[:, :1]) for op in ("add", "subtract", "mul", "max", "min")
        ],
        X,
        FAR,
    ),
    "scatter clip": (
        lambda x, i: (x.at[i].set(2, mode="clip"), x.at[i, 1:3].max(0, mode="clip")),
        X,
        FAR,
    ),
    "scatter batch": (jax.vmap(lambda x, i: x.at[i].set(9)), X, FAR[1:5]),
    "scatter scalars": (jax.vmap(lambda x, y: x.at[()].add(y)), X[0], Y[0]),
    "histogram": (
        lambda x: (jnp.histogram(x, 5), jnp.unique(x.round(), size=6), jnp.nonzero(x > 0, size=9)),
        X,
    ),
    "pad": (lambda x: lax.pad(x, 7.0, [(-1, 2, 2), (3, -4, 1)]), X),
    "sorts": (
        lambda x: (jnp.sort(x), jnp.argsort(-x), jnp.searchsorted(jnp.sort(x), x), x.argmax()),
        ODD,
    ),
    "lexsort": (
        lambda x, z: (jnp.lexsort(x.round()), jnp.sort(z.round()), lax.top_k(x, 2)),
        X,
        COMPLEX,
    ),
    "running": (lambda x: (lax.cumlogsumexp(x, 1, True), lax.cummax(x, 0), jnp.cumsum(x > 0)), X),
    "reduce": (
        lambda x: lax.reduce((x, x), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), (1,)),
        X,
    ),
    "empty": (lambda x: (x[:0].sum(0), x[:, :0] @ x[:0], jnp.concatenate([x[:0], x]), x[:0]), X),
    "mixed product": (
        lambda x: jnp.dot(
            x.astype("bfloat16"), x.T.astype("bfloat16"), preferred_element_type="float32"
        ),
        X,
    ),
    "convolution": (
        with_gradient(
            lambda x, k: lax.conv_general_dilated(
                x, k, (2, 1), [(1, -1), (2, 0)], (1, 2), (2, 1), feature_group_count=2
            )
        ),
        IMAGE,
        KERNEL,
    ),
    "signal": (
        lambda x, y: (
            jsp.signal.convolve(x, y),
            jsp.signal.fftconvolve(x, y),
            jnp.convolve(x[0], y[0]),
        ),
        X,
        Y,
    ),
    "max pool": (
        with_gradient(
            lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 1, 3, 2), (1, 1, 2, 1), "SAME")
        ),
        IMAGE.round(),
    ),
    "pool tangent": (
        lambda x: jax.jvp(
            lambda a: lax.reduce_window(a, np.inf, lax.min, (2, 2), (1, 2), "SAME"), (x,), (Y,)
        ),
        X,
    ),
    "wide pool": (
        with_gradient(
            lambda x: lax.reduce_window(x, 0.0, lax.add, (1, 2, 9, 1), (1, 2, 2, 1), "SAME")
        ),
        IMAGE,
    ),
    "lu": (
        lambda a: (
            lax.linalg.lu(a),
            lax.linalg.lu(a[:, :3]),
            lax.linalg.lu(a[..., :3]),
            jnp.linalg.det(a),
        ),
        SQUARE,
    ),
    "solve": (with_gradient(lambda a, b: jnp.linalg.solve(a + 3 * jnp.eye(5), b)), SQUARE, SQUARE),
    "triangular": (
        lambda a: [
            lax.linalg.triangular_solve(
                a + 4 * jnp.eye(5), a, left_side=s, transpose_a=t, conjugate_a=t
            )
            for s in (True, False)
            for t in (True, False)
        ],
        COMPLEX,
    ),
    "cholesky": (
        lambda a: lax.linalg.cholesky(0.1 * a + jnp.eye(5), symmetrize_input=False),
        SQUARE,
    ),
    "eigh": (lambda a: jnp.linalg.eigh(a, UPLO="U", symmetrize_input=False)[0], SQUARE),
    "qr and svd": (
        lambda a: (
            jnp.matmul(*jnp.linalg.qr(a)),
            rebuilt(jnp.linalg.svd(a)),
            jnp.linalg.svdvals(a),
        ),
        COMPLEX,
    ),
    "reflections": (
        lambda a: [jnp.linalg.qr(x, mode="raw") for x in (a, a[:, :3], a[..., :3])],
        COMPLEX,
    ),
    "their product": (
        lambda a: lax.linalg.householder_product(jnp.linalg.qr(a, mode="raw")[0].mT, a[:, 0, :4]),
        SQUARE,
    ),
    "tridiagonal": (
        lambda x: lax.linalg.tridiagonal_solve(
            x[0].at[0].set(0), x[1] + 5, x[2].at[-1].set(0), x.T
        ),
        X,
    ),
    "fft": (
        lambda x: (jnp.fft.fft2(x), jnp.fft.ifft(x, 5), jnp.fft.irfft2(jnp.fft.rfft2(x), (4, 5))),
        X,
    ),
    "keys": (draws, KEY),
    "raw keys": (draws, random.PRNGKey(3)),
    "philox": (draws, random.key(3, impl="philox4x32")),
    "seeds": (jax.vmap(random.key), INTS),
    "rejection": (
        lambda k: (
            random.gamma(k, X * X + 0.1),
            random.poisson(k, 9 * X * X),
            random.binomial(k, 30, 0.3, (9,)),
        ),
        KEY,
    ),
    "gamma gradient": (jax.grad(lambda a: random.gamma(KEY, a).sum()), X * X + 0.5),
    "lanes that stop": (
        jax.vmap(lambda x: lax.while_loop(lambda h: h.sum() < 9, lambda h: h * h + 1, x)),
        X,
    ),
    "named axes": (
        jax.vmap(
            lambda x: [op(x, "i") for op in (lax.psum, lax.pmean, lax.pmax, lax.pmin)],
            axis_name="i",
        ),
        X,
    ),
    "top_k": (lambda x: (lax.top_k(x, 9), lax.top_k(-x, 9)), ODD),
    "no keys": (lambda k: random.split(k, 0), KEY),
    "any window": (lambda x: lax.reduce_window(x, 0.0, lax.max, (2, 3), (1, 2), "SAME"), X),
    "magnitudes": (lambda x: (jax.nn.relu(abs(x)), jnp.cbrt(x * 400)), ODD),
    "integer tangents": (jax.grad(lambda i, x: x[i].sum(), (0, 1), allow_int=True), FAR, X),
}


@pytest.mark.parametrize("name", CASES)
def test_primitive(name):
    assert_as_jax(*CASES[name], tolerance=1e-4)


def test_the_older_layout_of_threefry():
    with jax.threefry_partitionable(False):
        assert_as_jax(draws, KEY)
