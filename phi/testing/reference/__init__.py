"""The ops as their definitions read: slow, in float64, and sharing no code with plans or kernels.

It takes the attributes of the real ops, by keyword, and trusts them to be valid.
"""

from typing import Any

import numpy as np

from . import pool, resize, scatter


def call(op: str, *inputs: Any, **attributes: Any) -> Any:
    """What `phi.call` should return, with float64 in place of every float type."""
    with np.errstate(all="ignore"):
        family = resize if "interp" in op else pool if op.startswith(("pool", "max_")) else scatter
        return family.call(op, inputs, attributes)
