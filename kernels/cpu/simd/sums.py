"""Sums that keep what rounding loses, so that long ones stay accurate."""

from typing import Any

from phi.kernels.cpu.compiler.translate import compiled


@compiled
def rounding_error(first: Any, second: Any, total: Any) -> Any:
    """Exactly what `total = first + second` lost, for numbers or vectors. It is Knuth's two-sum.

    It is NaN where the total is not finite.
    """
    added = total - first
    return (first - (total - added)) + (second - added)
