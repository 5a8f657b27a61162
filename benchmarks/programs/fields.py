"""Whole programs from many fields, each written as a JAX user would write it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from case_builder import (
    Function,
    Json,
    Value,
    centered,
    full,
    grad,
    op,
    ops,
    scan,
    trace,
    uniform,
    vmap,
    while_loop,
)

Values = Sequence[Value]


@dataclass(frozen=True)
class Program:
    function: Function
    inputs: Sequence[Json]


PROGRAMS: list[Program] = []


def program(*inputs: Json) -> Callable[[Function], None]:
    return lambda function: PROGRAMS.append(Program(function, inputs))


def mean_square(x: Value) -> Value:
    return op("mean", op("square", x))


def dot(a: Value, b: Value) -> Value:
    return op("sum", a * b)


def laplacian(u: Value) -> Value:
    p = op("pad", u, 0.0, widths=[[1, 1], [1, 1]])
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4.0 * u


def identity(size: int) -> Value:
    return op("one_hot", op("arange", size=size, dtype="i32"), size=size, dtype="f32")


@program(centered(0.1, 96, 256), centered(0.1, 256), centered(1, 100, 32, 32))
def lstm_grad(weights: Value, bias: Value, xs: Value) -> Values:
    def loss(w: Value, b: Value) -> Value:
        def step(h: Value, c: Value, x: Value) -> Values:
            z = op("concatenate", x, h, axis=1) @ w + b
            i, f, g, o = (z[:, 64 * k : 64 * (k + 1)] for k in range(4))
            c = op("sigmoid", f) * c + op("sigmoid", i) * op("tanh", g)
            h = op("sigmoid", o) * op("tanh", c)
            return h, c, h

        return 100.0 * mean_square(scan(step, [full(0, 32, 64)] * 2, [xs], 100)[2])

    return grad(loss, weights, bias)


@program(centered(5, 2048, 3))
def lorenz_rk4(starts: Value) -> Values:
    dt = 0.002

    def slope(s: Value) -> Value:
        x, y, z = s[0], s[1], s[2]
        return op("stack", 10.0 * (y - x), x * (14.0 - z) - y, x * y - 8 / 3 * z, axis=0)

    def step(s: Value) -> Value:
        k1 = slope(s)
        k2 = slope(s + dt / 2 * k1)
        k3 = slope(s + dt / 2 * k2)
        k4 = slope(s + dt * k3)
        return s + dt / 6 * (k1 + 2.0 * k2 + 2.0 * k3 + k4)

    return vmap(lambda s: scan(step, [s], [], 300), starts)


@program(uniform(0.5, 2, 1024, 2), uniform(0.1, 2, 1024))
def adaptive_van_der_pol(starts: Value, dampings: Value) -> Values:
    def solve(start: Value, mu: Value) -> Value:
        def slope(s: Value) -> Value:
            return op("stack", s[1], mu * (1.0 - s[0] * s[0]) * s[1] - s[0], axis=0)

        def step(t: Value, dt: Value, s: Value) -> Values:
            dt = op("minimum", dt, 4.0 - t)
            k1 = slope(s)
            k2 = slope(s + dt * k1)
            error = op("max", op("abs", 0.5 * dt * (k2 - k1))) / 2e-4
            accept = error < 1.0
            return (
                op("where", accept, t + dt, t),
                dt * op("clip", 0.9 * op("rsqrt", error + 1e-6), 0.2, 5.0),
                op("where", accept, s + 0.5 * dt * (k1 + k2), s),
            )

        return while_loop(lambda t, dt, s: t < 3.99999, step, full(0), full(0.01), start)[2]

    return vmap(solve, starts, dampings)


@program(centered(1, 256, 256))
def heat_stencil(start: Value) -> Values:
    def step(u: Value) -> Value:
        inner = u[1:-1, 1:-1]
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return op("dynamic_update_slice", u, inner + 0.2 * (around - 4.0 * inner), 1, 1)

    return scan(step, [start], [], 200)


@program(uniform(0.1, 0.3, 128, 128), centered(1, 128, 128))
def wave_inversion_grad(speeds: Value, start: Value) -> Values:
    def misfit(c: Value) -> Value:
        def step(u: Value, before: Value) -> Values:
            after = 2.0 * u - before + c * laplacian(u)
            return after, u, after[4]

        return op("sum", op("square", scan(step, [start, start], [], 150)[2]))

    return grad(misfit, speeds)


@program(centered(1, 192, 192))
def conjugate_gradients(b: Value) -> Value:
    def step(x: Value, r: Value, p: Value, rr: Value) -> Values:
        ap = 0.005 * p - laplacian(p)
        alpha = rr / dot(p, ap)
        r = r - alpha * ap
        next_rr = dot(r, r)
        return x + alpha * p, r, r + next_rr / rr * p, next_rr

    return while_loop(lambda x, r, p, rr: rr > 1e-6, step, full(0, 192, 192), b, b, dot(b, b))[0]


@program(centered(0.4, 4, 4), centered(1, 4), centered(1, 128, 500))
def kalman_filters(a: Value, h: Value, series: Value) -> Values:
    def log_likelihood(ys: Value) -> Value:
        def step(m: Value, p: Value, y: Value) -> Values:
            m = a @ m
            p = a @ p @ op("transpose", a, axes=[1, 0]) + 0.1 * identity(4)
            variance = dot(h, p @ h) + 0.5 + 0.1 * y * y
            gain = p @ h / variance
            residual = y - dot(h, m)
            p = p - op("einsum", gain, gain, spec="i,j->ij") * variance
            return m + gain * residual, p, op("log", variance) + residual * residual / variance

        return -0.5 * op("sum", scan(step, [full(0, 4), identity(4)], [ys], 500)[2])

    return vmap(log_likelihood, series)


@program(centered(1, 50))
def particle_filter(observations: Value) -> Value:
    count = 4096

    def search_sorted(table: Value, x: Value) -> Value:
        def halve(low: Value, high: Value) -> Values:
            middle = op("floor_divide", low + high, 2)
            above = op("take", table, middle, axis=0) < x
            return op("where", above, middle, low), op("where", above, high, middle)

        return scan(halve, [full(-1, dtype="i32"), full(count - 1, dtype="i32")], [], 12)[1]

    def step(x: Value, key: Value, y: Value) -> Values:
        x = 0.5 * x + op("random.normal", key, shape=[count], dtype="f32")
        weights = op("softmax", -0.5 * op("square", x - y), axis=0)
        table = op("cumsum", weights, axis=0)
        points = (op("arange", size=count, dtype="f32") + 0.5) / count
        (parents,) = vmap(lambda point: search_sorted(table, point), points)
        return op("take", x, parents, axis=0), dot(weights, op("square", x - y))

    keys = op("random.split", op("random.key", 0), count=50)
    return op("mean", scan(step, [full(0, count)], [keys, observations], 50)[1])


@program(centered(1, 1, 40), centered(0.2, 40, 40), centered(0.2, 40, 1), centered(3, 64, 20, 1))
def maml(first: Value, second: Value, third: Value, tasks: Value) -> Values:
    def meta_loss(u: Value, v: Value, w: Value) -> Value:
        def adapted_loss(x: Value) -> Value:
            y = op("sin", x + x[0])

            def loss(u: Value, v: Value, w: Value) -> Value:
                return mean_square(op("tanh", op("tanh", x @ u) @ v) @ w - y)

            def descend(u: Value, v: Value, w: Value) -> Values:
                return [p - 0.01 * g for p, g in zip((u, v, w), grad(loss, u, v, w))]

            return loss(*scan(descend, [u, v, w], [], 5))

        return op("sum", *vmap(adapted_loss, tasks))

    return grad(meta_loss, first, second, third)


@program(centered(1, 384, 2), centered(1, 384, 2))
def sinkhorn(xs: Value, ys: Value) -> Values:
    (cost,) = vmap(lambda x: op("sum", op("square", x - ys), axis=[1]), xs)

    def step(f: Value, g: Value) -> Values:
        f = -0.1 * op("logsumexp", (g - cost) / 0.1, axis=[1])
        g = -0.1 * op("logsumexp", (op("expand_dims", f, axis=1) - cost) / 0.1, axis=[0])
        return f, g

    return scan(step, [full(0, 384)] * 2, [], 30)


@program(centered(1, 16384, 8))
def k_means(points: Value) -> Value:
    def step(centers: Value) -> Values:
        (distances,) = vmap(lambda x: op("sum", op("square", x - centers), axis=[1]), points)
        nearest = op("argmin", distances, axis=1)
        sums = op("scatter_add", full(0, 32, 8), nearest, points, axis=0)
        counts = op("scatter_add", full(0, 32, 1), nearest, full(1, 16384, 1), axis=0)
        return sums / op("maximum", counts, 1.0), op("mean", op("min", distances, axis=[1]))

    return scan(step, [points[:32]], [], 8)[1]


@program(centered(1, 512, 16), centered(1, 2048, 16))
def nearest_neighbours(queries: Value, points: Value) -> Values:
    def nearest(query: Value) -> Value:
        distances = op("sum", op("square", points - query), axis=[1])
        return -ops(2, "top_k", -distances, k=8)[0]

    return vmap(nearest, queries)


@program(centered(1, 512))
def bootstrap_median(sample: Value) -> Values:
    def median(key: Value) -> Value:
        picks = op("random.randint", key, 0, 512, shape=[512])
        return op("sort", op("take", sample, picks, axis=0), axis=0)[256]

    return vmap(median, op("random.split", op("random.key", 0), count=256))


@program(centered(1, 2, 32), centered(0.3, 32, 32), centered(0.3, 32), centered(1, 2048, 2))
def physics_informed_grad(first: Value, second: Value, third: Value, points: Value) -> Values:
    def loss(u: Value, v: Value, w: Value) -> Value:
        def residual(x: Value) -> Value:
            field = trace(lambda x: dot(op("tanh", op("tanh", x @ u) @ v), w))
            hessian = op("hessian", x, fn=field)
            return hessian[0, 0] + hessian[1, 1] - op("sin", x[0])

        return mean_square(*vmap(residual, points))

    return grad(loss, first, second, third)


@program(centered(1, 48, 48), centered(1, 32, 200, 48))
def viterbi(transitions: Value, emissions: Value) -> Values:
    def best_score(scores: Value) -> Value:
        def step(best: Value, emission: Value) -> Value:
            return op("max", op("expand_dims", best, axis=1) + transitions, axis=[0]) + emission

        return op("max", *scan(step, [full(0, 48)], [scores], 200))

    return vmap(best_score, emissions)
