"""For each of JAX's primitives, weft's ops. The rule "*" takes those that have none."""

from weft._rules import (
    control,
    derivatives,
    elementwise,
    indexing,
    linalg,
    random,
    reductions,
    shapes,
    windows,
)
from weft._translate import Rule

RULES: dict[str, Rule] = {
    name: rule
    for part in (
        control,
        derivatives,
        elementwise,
        indexing,
        linalg,
        random,
        reductions,
        shapes,
        windows,
    )
    for name, rule in part.RULES.items()
}
