#!/usr/bin/env python3
"""Times the `everyday` cases as a PyTorch or NumPy user would write them, at the same shapes.

Usage: everyday_eager.py FILE
Prints `time NAME 0 SECONDS`, the faster of the two where both have a form.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

DTYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16}


def grad(f: Callable[..., Tensor], *args: Tensor) -> Any:
    leaves = [x.detach().requires_grad_() for x in args]
    return torch.autograd.grad(f(*leaves), leaves)


def energy(x: Tensor) -> Tensor:
    return x.square().sum()


def attention(*qkv: Tensor) -> Tensor:
    return energy(F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in qkv), is_causal=True))


def descend(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    for _ in range(30):
        w = w - grad(lambda w: F.softplus(-(x @ w) * y.sign()).mean(), w)[0]
    return w


def experts(x: Tensor, *rest: Tensor) -> Tensor:
    out = torch.empty_like(x)
    for i, w in enumerate(rest[:4]):
        rows = (rest[4] == i).nonzero()[:, 0]
        out[rows] = torch.tanh(torch.tanh(x[rows] @ w / 8) @ w / 8)
    return out


def rnn(w: Tensor, u: Tensor, xs: Tensor) -> Tensor:
    h = xs[0]
    for x in xs @ u:
        h = torch.tanh((h @ w + x) / 16)
    return energy(h)


def layers(x: Tensor, ws: Tensor) -> Tensor:
    for w in ws:
        x = torch.tanh(x @ w.T / 16)
    return x


TORCH: dict[str, Callable[..., Any]] = {
    "product": torch.matmul,
    "product_f64": torch.matmul,
    "product_bf16": lambda a, b: (a @ b).float() * 1e-3,
    "matrix_vector_both_ways": lambda a, x: (a @ x) @ a,
    "tall_gram": lambda x: x.T @ x / 1000,
    "many_small_products": lambda a, b: a @ b @ a.mT,
    "transposition": lambda x: x.T.contiguous().add_(1),
    "channels_first": lambda x: x.permute(0, 3, 1, 2).contiguous().mul_(2),
    "argmax_both_ways": lambda x: (x.argmax(0), x.argmax(1)),
    "top_k_of_vocabulary": lambda x: x.topk(40),
    "cumsum_long": lambda x: x.cumsum(0),
    "cumsum_rows": lambda x: x.cumsum(1),
    "histogram": lambda i: torch.bincount(i, minlength=256),
    "message_passing_grad": lambda h, s, t: grad(
        lambda h: energy((h * 0).index_add(0, t, h.tanh()[s])), h
    ),
    "random_gather": lambda x, i: x.index_select(0, i * 16),
    "cross_entropy_grad": lambda z, y: grad(
        lambda z: F.cross_entropy(z * 5, y[:, 0], reduction="sum"), z
    ),
    "transcendentals_f64": lambda x: x.exp() * (x * 3).sin() + (x + 2).log() * x.tanh(),
    "softmax_f64_grad": lambda x: grad(lambda x: energy((x * 4).softmax(-1)), x),
    "long_attention_grad": lambda q, k, v: grad(attention, q, k, v),
    "logistic_descent": descend,
    "switch_of_experts": experts,
    "wide_rnn_grad": lambda w, u, xs: grad(lambda w, u: rnn(w, u, xs), w, u),
    "thin_layers": layers,
    "four_index_transform": lambda t, c: torch.einsum("pqrs,pi,qj,rk,sl->ijkl", t, c, c, c, c),
}
NUMPY: dict[str, Callable[..., Any]] = {
    "product": np.matmul,
    "product_f64": np.matmul,
    "matrix_vector_both_ways": lambda a, x: (a @ x) @ a,
    "tall_gram": lambda x: x.T @ x / 1000,
    "argmax_both_ways": lambda x: (x.argmax(0), x.argmax(1)),
    "sort_long": np.sort,
    "sort_short_rows": np.sort,
    "top_k_of_vocabulary": lambda x: np.sort(np.partition(x, -40)[:, -40:]),
    "transcendentals_f64": lambda x: np.exp(x) * np.sin(x * 3) + np.log(x + 2) * np.tanh(x),
}


def draw(spec: dict[str, Any]) -> Tensor:
    if spec["dtype"] == "i32":
        return torch.randint(spec["min"], spec["max"], spec["shape"])
    return torch.empty(spec["shape"]).uniform_(spec["min"], spec["max"]).to(DTYPES[spec["dtype"]])


def seconds(f: Callable[..., Any], args: list[Any]) -> float:
    samples = []
    for _ in range(9):
        start = time.perf_counter()
        f(*args)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[2:])


def main() -> None:
    with open(sys.argv[1]) as file:
        cases = [json.loads(line) for line in file]
    best: dict[str, float] = {}
    # One library after the other, so that their thread pools do not compete.
    for forms, convert in ((NUMPY, Tensor.numpy), (TORCH, Tensor.detach)):
        for case in cases:
            if form := forms.get(case["name"].split("/")[1]):
                taken = seconds(form, [convert(draw(spec)) for spec in case["inputs"]])
                best[case["name"]] = min(taken, best.get(case["name"], taken))
    for name, taken in best.items():
        print(f"time {name} 0 {taken:.6f}")


if __name__ == "__main__":
    main()
