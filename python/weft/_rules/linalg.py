"""Products, factorisations and Fourier transforms."""

from typing import Any

import jax
import jax.numpy as jnp

from weft._arrays import DTYPES
from weft._native import Array, ops
from weft._translate import Rule, Step, apply, jaxpr_of


def dot(step: Step, a: Array, b: Array, dimension_numbers: Any, **_: Any) -> Array:
    (lhs_contract, rhs_contract), (lhs_batch, rhs_batch) = dimension_numbers
    widest = jnp.result_type(*(x.dtype for x in (*step.inputs, *step.outputs)))
    dtype = "i32" if step.dtype == "bool" else DTYPES[widest]
    (product,) = apply(
        "dot",
        [a.astype(dtype), b.astype(dtype)],
        lhs_batch=list(lhs_batch),
        rhs_batch=list(rhs_batch),
        lhs_contract=list(lhs_contract),
        rhs_contract=list(rhs_contract),
    )
    return product.astype(step.dtype)


def mirrored(a: Array, lower: bool = True) -> Any:
    """LAPACK reads one triangle, where weft takes the Hermitian part."""
    rows = ops.arange(a.shape[-1], "i32")
    is_read = rows.reshape([-1, 1]) >= rows if lower else rows.reshape([-1, 1]) <= rows
    return ops.where(is_read, a, ops.conj(ops.matrix_transpose(a)))


def triangular_solve(
    step: Step,
    a: Array,
    b: Array,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> Any:
    a = ops.conj(a) if conjugate_a else a
    if transpose_a == left_side:
        a, lower = ops.matrix_transpose(a), not lower
    if left_side:
        return ops.solve_triangular(a, b, lower, unit_diagonal)
    return ops.matrix_transpose(
        ops.solve_triangular(a, ops.matrix_transpose(b), lower, unit_diagonal)
    )


def swaps_for(permutation: jax.Array, count: int) -> jax.Array:
    """LAPACK's pivots: the row that each row in turn was exchanged with."""

    def swap(rows: jax.Array, i: jax.Array) -> tuple[jax.Array, jax.Array]:
        is_wanted = rows == permutation[i]
        return jnp.where(is_wanted, rows[i], rows).at[i].set(-1), is_wanted.argmax().astype("int32")

    return jax.lax.scan(swap, jnp.arange(len(permutation), dtype="int32"), jnp.arange(count))[1]


def lu(step: Step, a: Array) -> list[Array]:
    packed, permutation = ops.lu(a)
    swaps = jnp.vectorize(lambda p: swaps_for(p, min(a.shape[-2:])), signature="(m)->(k)")
    return [packed, *step.run(jaxpr_of(swaps, step.outputs[2:]), [permutation]), permutation]


def qr(step: Step, a: Array, full_matrices: bool, pivoting: bool, **_: Any) -> Any:
    return step.refuse("pivoting") if pivoting else ops.qr(a, full_matrices)


def householder_product(step: Step, reflections: Array, scales: Array) -> list[Array]:
    def first_columns(a: jax.Array, taus: jax.Array) -> Any:
        identity = jnp.broadcast_to(jnp.eye(*a.shape[-2:], dtype=a.dtype), a.shape)
        return jax.lax.linalg.ormqr(a, taus, identity)

    return step.run(jaxpr_of(first_columns, step.inputs), [reflections, scales])


def svd(step: Step, a: Array, full_matrices: bool, compute_uv: bool, **_: Any) -> Any:
    if not compute_uv:
        return ops.svdvals(a)
    u, s, vh = ops.svd(a, full_matrices)
    return s, u, vh


RULES: dict[str, Rule] = {
    "dot_general": dot,
    "cholesky": lambda step, a: ops.cholesky(mirrored(a)),
    "triangular_solve": triangular_solve,
    "lu": lu,
    "qr": qr,
    "geqrf": lambda step, a: ops.householder(a),
    "householder_product": householder_product,
    "eigh": lambda step, a, lower, **_: ops.eigh(mirrored(a, lower))[::-1],
    "svd": svd,
    "fft": lambda step, x, fft_type, fft_lengths: getattr(ops, f"{fft_type.name.lower()}n")(
        x, fft_lengths
    ),
}
