"""What `phi check` and `phi bench` need of `space_to_depth`. Its gradient needs nothing more."""

from typing import Any

import numpy as np

from phi.testing import Kit, Sample, Workload, refused

OP = "space_to_depth"


def reference(x: Any, size: int = 2) -> Any:
    corners = [x[..., row::size, column::size] for row, column in np.ndindex(size, size)]
    return np.stack(corners, axis=2).reshape(len(x), -1, *corners[0].shape[2:])


KIT = Kit(
    references={OP: reference},
    samples=[
        Sample("pairs", OP, (2, 3, 4, 6), {}),
        Sample("threes", OP, (1, 2, 6, 9), {"size": 3}),
    ],
    errors=[refused(OP, (np.zeros((1, 1, 3, 4)),), {}, "in whole blocks of 2")],
    selects=lambda op, attributes: True,
    suites={OP: [Workload("blocks of 2", OP, (64, 64, 112, 112), {})]},
)
