import functools
import gc
import threading
import weakref

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from checks import assert_as_jax, assert_same
from jax.experimental import io_callback

import weft


def test_trees_numbers_and_numpy_arrays_go_in_as_they_do_for_jax():
    def f(tree, x, scale):
        return {"sum": tree["a"] + tree["b"][0] * scale, "rest": (x.T, None, 2 * scale, 3)}

    strided = np.arange(12.0).reshape(3, 4)[:, ::2]
    args = {"a": jnp.ones(2, "bfloat16"), "b": [True, None]}, strided, 0.5
    assert_as_jax(f, *args)
    assert weft.jit(f)(*args)["rest"][2].weak_type


def test_it_traces_once_for_each_signature():
    traces = []

    @functools.partial(weft.jit, static_argnames="power")
    def f(x, power, shift=0):
        traces.append(power)
        return x**power + shift

    assert f(jnp.array(2.0), 3) == f(jnp.array(2.0), power=3) == 8
    del traces[:]
    assert f(jnp.array(3.0), 3) == 27
    assert f(jnp.array(3.0), 2, shift=1) == 10
    assert f(jnp.array(3.0), 2, shift=2) == 11
    with jax.enable_x64(True):
        assert f(np.float64(3), 2).dtype == "float64"
    assert traces == [2, 2]
    with pytest.raises(ValueError, match="hashable"):
        f(1.0, [2])


def test_it_decorates_methods_and_calls_other_jitted_functions():
    class Model:
        @weft.jit(static_argnums=0)
        def square(self, x):
            return x * x

    assert weft.jit(jax.grad(Model().square))(3.0) == 6
    with pytest.raises(weft.Error, match="outermost"):
        jax.grad(Model().square)(3.0)


def test_donated_state_is_updated_where_it_lies():
    step = weft.jit(lambda state, x: state + x, donate_argnums=0)
    first = jnp.zeros(1000)
    state = step(first, 1.0)
    address = state.unsafe_buffer_pointer()
    state = step(state, 1.0)
    assert first.is_deleted() and state.unsafe_buffer_pointer() == address
    with pytest.raises(RuntimeError, match="deleted"):
        step(first, 1.0)


def test_donation_changes_no_other_view():
    step = weft.jit(lambda state, x: state + x[::-1], donate_argnums=0)
    state = step(jnp.zeros(1000), jnp.arange(1000.0))
    view = np.asarray(state)
    assert_same(step(state, state), jnp.full(1000, 999.0, "float32"))
    assert view[0] == 999 and view[-1] == 0


def test_other_threads_run_during_a_call():
    entered, answered = threading.Event(), threading.Event()
    flag = np.zeros(64, "int32")

    def wait(flag):  # it sees the flag change only if it was not copied
        jax.debug.callback(entered.set)
        return jax.lax.while_loop(
            lambda n: (flag[n % 64] == 0) & (n < 2**31 - 1), lambda n: n + 1, 0
        )

    def answer():
        entered.wait()
        flag[:] = 1
        answered.set()

    threading.Thread(target=answer).start()
    assert weft.jit(wait)(flag) < 2**31 - 1
    assert answered.wait(10)


def test_debug_print(capsys):
    weft.jit(lambda x: jax.lax.map(lambda a: jax.debug.print("got {a}", a=a), x))(jnp.arange(2))
    assert capsys.readouterr().out == "got 0\ngot 1\n"


def test_a_primitive_that_is_not_covered_is_named_with_its_line():
    def f(x):
        return jnp.linalg.eigvals(x)

    with pytest.raises(weft.Error, match=rf"test_jit.py:{f.__code__.co_firstlineno + 1}: eig: "):
        weft.jit(f)(jnp.eye(2))
    with pytest.raises(weft.Error, match="test_jit.py.*float8"):
        weft.jit(lambda x: x.astype("float8_e4m3fn").astype("float32"))(jnp.eye(2))


def test_equinox_errors_are_assertions():
    root = weft.jit(lambda x: jnp.sqrt(equinox.error_if(x, x < 0, "a {negative} number")))
    assert root(jnp.array(4.0)) == 2
    with pytest.raises(weft.Error, match="a {negative} number"):
        root(jnp.array(-4.0))


def test_a_scan_that_reads_windows_has_a_gradient_without_copies():
    def loss(memory):
        return jax.lax.map(
            lambda t: jax.lax.dynamic_slice(memory, (t,), (5,)).prod(), jnp.arange(1000)
        ).sum()

    plan = weft.jit(jax.grad(loss)).plan(jnp.ones(100_000))
    assert "test_jit.py" in plan
    assert not [
        line
        for line in plan.splitlines()
        if line.startswith("  ")
        and "400 kB" in line
        and "scatter" not in line
        and "gather" not in line
    ]


@pytest.mark.parametrize(
    "options", [{"static_argnums": -1}, {"static_argnums": (), "static_argnames": "y"}]
)
def test_the_static_arguments_are_those_of_jax(options):
    ours, theirs = (jit(lambda x, y: x - y, **options) for jit in (weft.jit, jax.jit))
    for x, y in ((5, 2), (6, 2), (6, 3)):
        assert (ours(x, y), ours(x, y=y)) == (theirs(x, y), theirs(x, y=y))


def test_it_follows_the_switches_of_jax():
    scale = [2]
    f = weft.jit(lambda x: x * scale[0])
    assert f(1) == 2
    scale[0] = 3
    jax.clear_caches()
    assert f(1) == 3 and f.eval_shape(1.0).dtype == "float32"
    with jax.disable_jit():
        assert weft.jit(lambda x: 1 if x > 0 else 0)(jnp.array(2)) == 1
    with pytest.raises(weft.Error, match="outermost"):
        jax.grad(lambda y: weft.jit(lambda x: x * y)(1.0))(1.0)


def test_a_callback_keeps_nothing_alive():
    class Logger:
        def __init__(self):
            self.seen = []
            self.run = weft.jit(lambda x: io_callback(self.log, None, x))

        def log(self, x):
            self.seen.append(int(x))

    logger = Logger()
    logger.run(4)
    gc.collect()
    logger.run(5)
    assert logger.seen == [4, 5]
    reference = weakref.ref(logger)
    del logger
    jax.clear_caches()
    gc.collect()
    assert reference() is None
