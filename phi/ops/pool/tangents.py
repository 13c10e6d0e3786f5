"""How a pooling's result changes with `x`. The winners of a maximum stay where they are."""

import math
from collections.abc import Callable
from typing import Any

from phi.ops.pool import rules
from phi.registry import ArraySpec, UnimplementedError
from phi.registry.lookup import get_op

Call = Callable[..., Any]


def pool(call: Call, arrays: dict[str, Any], given: dict[str, Any]) -> Any:
    dx, kind = arrays["dx"], rules.pooling_type(given)
    if kind == "lp":
        raise UnimplementedError(
            "pooling_type='lp' has no second derivative, and none in forward mode"
        )
    x, rank = ArraySpec(tuple(dx.shape), "float32"), dx.ndim - 2
    # A gradient's dy may follow either rule of sizes.
    (by_paddle,) = rules.pooled_shapes(x, **given | {"paddle_sizes": True})
    given = given | {"paddle_sizes": by_paddle == tuple(arrays["y"])}
    if kind == "avg":
        return call(f"pool{rank}d", dx, **given)
    given["paddings"] = rules.plan_pool(rank, x, given).paddings
    given["ceil_mode"] = given["ceil_mode"] and given["padding_algorithm"].upper() != "SAME"
    masked = get_op(f"max_pool{rank}d_with_index")
    _, mask = call(masked.name, arrays["x"], **masked.own_attributes(given))
    return max_with_index(call, {"dx": dx, "mask": mask}, given)


def max_with_index(call: Call, arrays: dict[str, Any], given: dict[str, Any]) -> Any:
    """The cells that the mask names. A negative entry is sent past the end, and gives zero."""
    dx, mask = arrays["dx"], arrays["mask"]
    cells, windows = math.prod(dx.shape[2:]), math.prod(mask.shape[2:])
    offsets = (mask * (mask >= 0) + cells * (mask < 0)).reshape(*mask.shape[:2], windows, 1)
    planes = dx.reshape(*dx.shape[:2], cells)
    return call("gather_nd", planes, offsets, batch_dims=2, check_indices=False).reshape(mask.shape)
