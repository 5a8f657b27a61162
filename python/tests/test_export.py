"""What is stored is loaded, transformed and run by a C++ program."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optimistix
import pytest
from checks import assert_same

import weft

PROGRAMS = Path(os.environ.get("WEFT_BIN", Path(__file__).parents[2] / "build" / "bin"))
X = np.array([[0.3, -1.2, 0.8], [2.0, 0.5, -0.1]], "float32")


@jax.custom_jvp
def steep_exp(x):
    return jnp.exp(x)


@steep_exp.defjvp
def _(primals, tangents):
    y = steep_exp(*primals)
    return y, 3 * y * tangents[0]


@jax.custom_vjp
def reversed_gradient(x, scale):
    return x


reversed_gradient.defvjp(lambda x, scale: (x, scale), lambda scale, g: (-scale * g, None))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def square(k, x):
    return x * x


square.defjvp(lambda k, x, dx: (square(k, *x), k * square(k + 1, *x) * dx[0]))


def loops(x):
    def step(h, a):
        return jax.lax.cond(a > 0, jax.checkpoint(jnp.sin), jax.nn.softplus, h * a + x), None

    return jax.lax.scan(step, x, x)[0].sum()


def matrix(x):
    return jnp.outer(x, jnp.cos(x)) + 3 * jnp.eye(3)


FUNCTIONS = {
    "loops": loops,
    "a rule that calls itself": lambda x: steep_exp(x).prod(),
    "rules with one primal": lambda x: square(1.0, x).sum() + jnp.fmod(x - 0.5, 2).sum(),
    "a pullback": lambda x: jnp.sin(reversed_gradient(x * x, 2.0)).sum(),
    "solve": lambda x: jnp.linalg.solve(matrix(x), x).prod() + jnp.linalg.slogdet(matrix(x))[1],
    "an iterative solve": lambda x: jax.scipy.sparse.linalg.cg(matrix(x) @ matrix(x).T, x)[0].sum(),
    "lineax": lambda x: lineax.linear_solve(lineax.MatrixLinearOperator(matrix(x)), x).value.sum(),
    "a root": lambda x: optimistix.root_find(
        lambda y, c: y + 0.3 * jnp.sin(y) - c, optimistix.Newton(1e-6, 1e-6), x, x
    ).value.prod(),
    "an ODE": lambda x: diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, y, a: jnp.sin(a * y)),
        diffrax.Heun(),
        0,
        1,
        0.1,
        x,
        x,
        max_steps=16,
    ).ys.sum(),
    "gamma": lambda x: jax.random.gamma(jax.random.key(0), x * x + 1).sum(),
    "weights": lambda x: jnp.tanh(np.linspace(-1, 1, 3000).reshape(-1, 3) @ x).var(),
}
FIRST_ORDER_ONLY = ("lineax", "a root", "an ODE", "gamma")


def transformed_in_cpp(folder, order):
    np.save(folder / "x.npy", X)
    command = [PROGRAMS / "weft-differentiate", "f.weft", "x.npy", "y.npy", str(order)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return np.load(folder / "y.npy")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_cpp_gets_the_values_and_derivatives_of_jax(name, tmp_path):
    fun = FUNCTIONS[name]
    weft.export(fun, tmp_path / "f.weft", jax.ShapeDtypeStruct((3,), "float32"))
    for order in range(2 if name in FIRST_ORDER_ONLY else 3):
        assert_same(transformed_in_cpp(tmp_path, order), jax.jit(jax.vmap(fun))(X), 2e-4)
        fun = jax.jacrev(fun)


def test_loops_stay_whole_and_cite_their_lines(tmp_path):
    weft.export(weft.jit(loops), tmp_path / "f.weft", X[0])
    text = (tmp_path / "f.weft").read_text()
    assert all(f"= {op}(" in text for op in ("scan", "cond", "remat", "custom"))
    assert f'test_export.py":{loops.__code__.co_firstlineno + 2}' in text
    assert os.listdir(tmp_path) == ["f.weft"]


def test_large_constants_go_beside_it_and_must_be_its_own(tmp_path):
    weft.export(FUNCTIONS["weights"], tmp_path / "f.weft", X[0])
    assert (tmp_path / "f.weft").stat().st_size < 6000
    weft.export(lambda x: (np.ones((1000, 3)) @ x).sum(), tmp_path / "g.weft", X[0])
    os.replace(tmp_path / "g.weft.safetensors", tmp_path / "f.weft.safetensors")
    with pytest.raises(RuntimeError, match="saved with another function"):
        transformed_in_cpp(tmp_path, 0)


def test_a_derivative_that_jax_lacks_is_an_error_only_when_taken(tmp_path):
    @jax.custom_jvp
    def total(x):
        return x.sum()

    @total.defjvp
    def _(primals, tangents):
        raise TypeError("it has no slope")

    weft.export(total, tmp_path / "f.weft", X[0])
    assert_same(transformed_in_cpp(tmp_path, 0), X.sum(1))
    with pytest.raises(RuntimeError, match="it has no slope"):
        transformed_in_cpp(tmp_path, 1)


def test_the_flax_example(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "flax" / "train.py"
    trained = subprocess.check_output([sys.executable, script, tmp_path], text=True).splitlines()
    loaded = subprocess.check_output([PROGRAMS / "weft-flax", tmp_path], text=True).splitlines()
    assert loaded[0] == trained[-2] and float(loaded[0].split()[-1]) > 0.9
    norms = [
        [float(word) for word in line.split(":")[1].split()] for line in (loaded[1], trained[-1])
    ]
    np.testing.assert_allclose(*norms, rtol=2e-3, atol=1e-4)
