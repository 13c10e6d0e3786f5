"""The ops as their definitions read: slow, in float64, and sharing no code with plans or kernels.

It takes the attributes of the real ops, by keyword, and trusts them to be valid.
"""

from typing import Any

import numpy as np

from phi.registry import NotFoundError
from phi.testing.kit import kit_of


def call(op: str, *inputs: Any, **attributes: Any) -> Any:
    """What `phi.call` should return, with float64 in place of every float type."""
    if (reference := kit_of(op).references.get(op)) is None:
        raise NotFoundError(f"{op}: its kit has no reference for it")
    with np.errstate(all="ignore"):
        return reference(*inputs, **attributes)
