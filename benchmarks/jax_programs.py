"""Programs as users of JAX's libraries write them, for weft.jit to be tested and timed on.

Each builder returns a function and its arguments. They run with 64-bit types on.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import diffrax
import flax.linen as nn
import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpyro
import numpyro.distributions as dist
import optax
import optimistix
from jax import Array, lax, random
from numpyro import infer

Program = tuple[Callable[..., Any], tuple[Any, ...]]
PROGRAMS: dict[str, Callable[[], Program]] = {}
f32 = jnp.float32


def program(build: Any) -> Any:
    PROGRAMS[build.__name__] = build
    return build


def normal(seed: int, *shape: int, dtype: Any = jnp.float64) -> Array:
    return random.normal(random.key(seed), shape, dtype)


# ---- NumPyro ----


def schools(y: Array) -> None:
    mean, spread = (
        numpyro.sample("mean", dist.Normal(0, 5)),
        numpyro.sample("spread", dist.HalfCauchy(5)),
    )
    with numpyro.plate("school", len(y)):
        numpyro.sample(
            "y", dist.Normal(mean + spread * numpyro.sample("z", dist.Normal()), 10), obs=y
        )


def logistic(x: Array, y: Array) -> None:
    w = numpyro.sample("w", dist.Normal().expand([x.shape[1]]).to_event(1))
    numpyro.sample("y", dist.Bernoulli(logits=x @ w), obs=y)


def counts(x: Array, y: Array) -> None:
    w = numpyro.sample("w", dist.StudentT(4.0).expand([x.shape[1]]).to_event(1))
    numpyro.sample(
        "y",
        dist.NegativeBinomial2(jnp.exp(x @ w), numpyro.sample("r", dist.Gamma(2.0, 0.5))),
        obs=y,
    )


def chain(kernel: Any, data: tuple[Array, ...], draws: int) -> Program:
    """The step size is fixed, as adapting it makes a chain chaotic."""

    def run(state: Any, *data: Array) -> Any:
        return lax.scan(lambda s, _: (kernel.sample(s, data, {}), s.z), state, length=draws)[1]

    return run, (kernel.init(random.key(0), 0, None, data, {}), *data)


def regression_data(points: int, features: int) -> tuple[Array, Array]:
    x = normal(1, points, features)
    return x, (x.sum(1) + normal(2, points) > 0).astype(float)


@program
def nuts_schools() -> Program:
    return chain(
        infer.NUTS(schools, step_size=0.1, adapt_step_size=False), (10 * normal(0, 8),), 30
    )


@program
def nuts_logistic() -> Program:
    return chain(
        infer.NUTS(logistic, step_size=0.05, adapt_step_size=False), regression_data(500, 10), 30
    )


@program
def hmc_logistic() -> Program:
    kernel = infer.HMC(logistic, step_size=0.05, adapt_step_size=False, trajectory_length=1)
    return chain(kernel, regression_data(200, 5), 50)


def variational(model: Any, guide: Any, data: tuple[Array, ...], particles: int) -> Program:
    svi = infer.SVI(model, guide(model), numpyro.optim.Adam(0.02), infer.Trace_ELBO(particles))

    def run(state: Any, *data: Array) -> Any:
        state, losses = lax.scan(lambda s, _: svi.update(s, *data), state, length=200)
        return svi.get_params(state), losses

    return run, (svi.init(random.key(0), *data), *data)


@program
def svi_counts() -> Program:
    x = 0.3 * normal(1, 300, 6)
    return variational(counts, infer.autoguide.AutoNormal, (x, jnp.floor(jnp.exp(x.sum(1) + 1))), 1)


@program
def svi_full_rank() -> Program:
    return variational(logistic, infer.autoguide.AutoMultivariateNormal, regression_data(200, 8), 4)


@program
def prior_predictive() -> Program:
    predict = infer.Predictive(counts, num_samples=500, parallel=True)
    return lambda key, x: predict(key, x, None), (random.key(0), 0.1 * normal(1, 40, 3))


# ---- Diffrax ----


def predation(t: Array, y: Array, rates: Array) -> Array:
    return jnp.stack([y[0] * (rates[0] - rates[1] * y[1]), y[1] * (rates[2] * y[0] - rates[3])])


def populations(rates: Array, solver: Any, **options: Any) -> Array:
    control, save = diffrax.PIDController(1e-8, 1e-8), diffrax.SaveAt(ts=jnp.linspace(0, 10, 20))
    term, start = diffrax.ODETerm(predation), jnp.array([2.0, 1.0])
    return diffrax.diffeqsolve(
        term, solver, 0, 10, 0.1, start, rates, saveat=save, stepsize_controller=control, **options
    ).ys


RATES = (1.5, 1.0, 1.0, 3.0)


@program
def ode_explicit() -> Program:
    return partial(populations, solver=diffrax.Tsit5()), (jnp.array(RATES),)


@program
def ode_batch() -> Program:
    return jax.vmap(partial(populations, solver=diffrax.Dopri5())), (
        jnp.array(RATES) + 0.1 * normal(0, 64, 4),
    )


@program
def ode_gradient() -> Program:
    return jax.grad(lambda rates: populations(rates, diffrax.Tsit5()).var()), (jnp.array(RATES),)


@program
def ode_stiff() -> Program:
    def change(t: Array, y: Array, k: Array) -> Array:
        a, b, c = k[0] * y[0], k[1] * y[1] * y[2], k[2] * y[1] ** 2
        return jnp.stack([b - a, a - b - c, c])

    def solve(k: Array) -> Array:
        term, control = diffrax.ODETerm(change), diffrax.PIDController(1e-8, 1e-8)
        return diffrax.diffeqsolve(
            term, diffrax.Kvaerno5(), 0, 100, 1e-4, jnp.eye(3)[0], k, stepsize_controller=control
        ).ys

    return solve, (jnp.array([0.04, 1e4, 3e7]),)


@program
def sde_paths() -> Program:
    def path(key: Array) -> Array:
        noise = diffrax.VirtualBrownianTree(0, 1, 1e-3, (), key)
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, y, _: -y), diffrax.ControlTerm(lambda t, y, _: 0.3 * y, noise)
        )
        return diffrax.diffeqsolve(terms, diffrax.Heun(), 0, 1, 0.01, 1.0).ys

    return jax.vmap(path), (random.split(random.key(0), 32),)


@program
def heat_equation() -> Program:
    def solve(u: Array) -> Array:
        term = diffrax.ODETerm(lambda t, u, _: jnp.roll(u, 1) - 2 * u + jnp.roll(u, -1) - u**3)
        return diffrax.diffeqsolve(term, diffrax.Bosh3(), 0, 20, 0.05, u).ys

    return solve, (normal(0, 512),)


# ---- Optimistix ----


@program
def newton_roots() -> Program:
    def root(c: Array) -> Array:
        solver = optimistix.Newton(1e-10, 1e-10)
        return optimistix.root_find(
            lambda y, c: y + 0.3 * jnp.sin(y[::-1]) - c, solver, jnp.zeros(4), c
        ).value

    return jax.vmap(jax.value_and_grad(lambda c: root(c).prod())), (normal(0, 256, 4),)


@program
def bisection() -> Program:
    def anomaly(mean: Array) -> Array:
        solver, bounds = optimistix.Bisection(1e-12, 1e-12), {"lower": -1.0, "upper": 8.0}
        return optimistix.root_find(
            lambda e, m: e - 0.7 * jnp.sin(e) - m, solver, mean, mean, options=bounds
        ).value

    return jax.vmap(anomaly), (jnp.linspace(0.1, 6, 1000),)


@program
def curve_fit() -> Program:
    t = jnp.linspace(0, 4, 100)

    def fit(y: Array) -> Array:
        def residual(p: Array, y: Array) -> Array:
            return p[0] * jnp.exp(-p[1] * t) * jnp.cos(p[2] * t) - y

        return optimistix.least_squares(
            residual, optimistix.LevenbergMarquardt(1e-9, 1e-9), jnp.ones(3), y
        ).value

    return fit, (2 * jnp.exp(-0.5 * t) * jnp.cos(1.7 * t) + 0.05 * normal(0, 100),)


@program
def bfgs() -> Program:
    def valley(x: Array, _: None) -> Array:
        return jnp.sum(10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    return (
        lambda x: (
            optimistix.minimise(valley, optimistix.BFGS(1e-10, 1e-10), x, max_steps=2000).value
        ),
        (jnp.zeros(10),),
    )


# ---- Flax and Optax ----


def training(model: nn.Module, x: Array, optimiser: Any, steps: int = 1) -> Program:
    params = model.init(random.key(0), x)

    def run(params: Any, state: Any, x: Array) -> Any:
        def step(carry: Any, key: Array) -> Any:
            params, state = carry

            def loss(p: Any) -> Array:
                logits = model.apply(p, x, rngs={"dropout": key})
                labels = jnp.arange(len(x)) % logits.shape[-1]
                return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

            value, grads = jax.value_and_grad(loss)(params)
            updates, state = optimiser.update(grads, state, params)
            return (optax.apply_updates(params, updates), state), value

        (params, _), losses = lax.scan(step, (params, state), random.split(random.key(1), steps))
        return params, losses

    return run, (params, optimiser.init(params), x)


def recurrent(cell: nn.Module) -> nn.Module:
    return nn.Sequential([nn.RNN(cell), lambda h: h[:, -1], nn.Dense(10)])


class Encoder(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        for _ in range(2):
            mask = nn.make_causal_mask(x[..., 0])
            x += nn.MultiHeadDotProductAttention(4)(nn.LayerNorm()(x), mask=mask)
            hidden = nn.Dropout(0.1, deterministic=False)(nn.gelu(nn.Dense(256)(nn.RMSNorm()(x))))
            x += nn.Dense(x.shape[-1])(hidden)
        return nn.Dense(10)(x.mean(1))


class Convolutional(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        x = nn.max_pool(nn.relu(nn.Conv(16, (3, 3))(x)), (2, 2), (2, 2))
        x = nn.avg_pool(nn.relu(nn.GroupNorm(4)(nn.Conv(32, (3, 3))(x))), (2, 2), (2, 2))
        return nn.Dense(10)(nn.Conv(32, (3, 3), 2)(x).reshape(len(x), -1))


@program
def lstm_step() -> Program:
    return training(
        recurrent(nn.OptimizedLSTMCell(64)), normal(0, 16, 100, 16, dtype=f32), optax.sgd(0.1, 0.9)
    )


@program
def gru_step() -> Program:
    optimiser = optax.chain(optax.clip_by_global_norm(1), optax.sgd(0.1))
    return training(recurrent(nn.GRUCell(32)), normal(0, 4, 500, 8, dtype=f32), optimiser)


@program
def attention_step() -> Program:
    return training(Encoder(), normal(0, 8, 128, 64, dtype=f32), optax.sgd(0.1))


@program
def convolution_step() -> Program:
    return training(Convolutional(), normal(0, 32, 28, 28, 1, dtype=f32), optax.sgd(0.01))


@program
def mlp_adamw() -> Program:
    model = nn.Sequential([nn.Dense(64), nn.silu, nn.Dense(64), nn.tanh, nn.Dense(4)])
    optimiser = optax.adamw(optax.warmup_cosine_decay_schedule(0, 1e-3, 10, 100), eps=1e-4)
    return training(model, normal(0, 32, 16, dtype=f32), optimiser, 100)


@program
def lbfgs() -> Program:
    def fit(x: Array, y: Array) -> Array:
        def loss(w: Array) -> Array:
            return optax.sigmoid_binary_cross_entropy(x @ w, y).mean() + 0.01 * w @ w

        def step(carry: Any, _: None) -> Any:
            w, state = carry
            value, grad = optax.value_and_grad_from_state(loss)(w, state=state)
            update, state = solver.update(grad, state, w, value=value, grad=grad, value_fn=loss)
            return (w + update, state), None

        solver, start = optax.lbfgs(), jnp.zeros(x.shape[1])
        return lax.scan(step, (start, solver.init(start)), length=15)[0][0]

    return fit, regression_data(500, 20)


# ---- jax.scipy ----


@program
def conjugate_gradients() -> Program:
    def solve(b: Array) -> Array:
        def screened(u: Array) -> Array:
            p = jnp.pad(u, 1)
            return 4.05 * u - p[2:, 1:-1] - p[:-2, 1:-1] - p[1:-1, 2:] - p[1:-1, :-2]

        return jsp.sparse.linalg.cg(screened, b, tol=1e-10)[0]

    return solve, (normal(0, 64, 64),)


@program
def mixture_em() -> Program:
    def fit(x: Array) -> Any:
        def step(model: Any, _: None) -> Any:
            shares, means, covs = model
            fits = jax.vmap(jsp.stats.multivariate_normal.logpdf, (None, 0, 0))(x, means, covs)
            owns = jax.nn.softmax(fits + jnp.log(shares)[:, None], 0)
            totals = owns.sum(1)
            means = owns @ x / totals[:, None]
            gaps = x - means[:, None]
            covs = jnp.einsum("kn,kni,knj->kij", owns, gaps, gaps) / totals[:, None, None]
            return (totals / len(x), means, covs + 1e-3 * jnp.eye(3)), None

        return lax.scan(step, (jnp.ones(4) / 4, x[:4], jnp.stack([jnp.eye(3)] * 4)), length=20)[0]

    return fit, (normal(0, 2000, 3) + 3 * (jnp.arange(2000) % 4)[:, None],)


@program
def matrix_exponentials() -> Program:
    return jax.vmap(jsp.linalg.expm), (normal(0, 500, 4, 4),)


@program
def spectral_density() -> Program:
    return lambda x: jsp.signal.welch(x, nperseg=256)[1], (normal(0, 8, 16384),)


@program
def distributions() -> Program:
    def total(x: Array) -> Array:
        tails = jsp.stats.norm.logcdf(x) + jsp.special.gammainc(2.5, x * x) + jsp.special.i0e(x)
        return (
            tails + jsp.stats.t.logpdf(x, 3 + x * x) + jsp.special.ndtri(jax.nn.sigmoid(x))
        ).sum()

    return jax.value_and_grad(total), (normal(0, 20_000),)
