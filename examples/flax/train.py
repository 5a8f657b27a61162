#!/usr/bin/env python3
"""Trains a small Flax classifier on weft, and stores it in FOLDER for weft-flax."""

import argparse
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

import weft

CLASSES, POINTS, STEPS, SHOWN = 3, 600, 500, 5
MODEL = nn.Sequential([nn.Dense(64), nn.gelu, nn.Dense(64), nn.relu, nn.Dense(CLASSES)])
OPTIMISER = optax.adam(0.01)


def spirals(key: jax.Array) -> tuple[jax.Array, jax.Array]:
    labels, radii = jnp.arange(POINTS) % CLASSES, jnp.linspace(0.1, 1, POINTS)
    angles = 5 * radii + 2 * jnp.pi / CLASSES * labels + 0.35 * jax.random.normal(key, (POINTS,))
    return radii[:, None] * jnp.stack([jnp.cos(angles), jnp.sin(angles)], 1), labels


def loss(params: Any, x: jax.Array, label: jax.Array) -> jax.Array:
    return optax.softmax_cross_entropy_with_integer_labels(MODEL.apply(params, x), label).mean()


@weft.jit  # the one line that says jax.jit elsewhere
def step(params: Any, state: Any, xs: jax.Array, labels: jax.Array) -> tuple[Any, Any]:
    updates, state = OPTIMISER.update(jax.grad(loss)(params, xs, labels), state)
    return optax.apply_updates(params, updates), state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    xs, labels = spirals(jax.random.key(0))
    params = MODEL.init(jax.random.key(1), xs[0])
    state = OPTIMISER.init(params)
    for _ in range(STEPS):
        params, state = step(params, state, xs, labels)

    # Both take one example. The first has its weights built in, and the second takes them.
    folder.mkdir(parents=True, exist_ok=True)
    weft.export(lambda x: MODEL.apply(params, x), folder / "logits.weft", xs[0])
    weft.export(loss, folder / "loss.weft", params, xs[0], labels[0])
    weights = {f"weights.{i}": leaf for i, leaf in enumerate(jax.tree.leaves(params))}
    np.savez(folder / "data.npz", xs=xs, labels=labels, **weights)

    print(f"accuracy {(MODEL.apply(params, xs).argmax(1) == labels).mean():.3f}")
    gradients = jax.vmap(jax.grad(loss), (None, 0, 0))(params, xs[:SHOWN], labels[:SHOWN])
    print(
        "gradients' norms, by JAX:",
        *(f"{norm:.4f}" for norm in jax.vmap(optax.tree.norm)(gradients)),
    )


if __name__ == "__main__":
    main()
