"""Calls past phi's limits, each of which must be refused at once and with little memory."""

import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import phi

CAP = 256 << 20  # bytes of address space, beyond what the process has before the calls
MOST = 2**31 - 1
X = np.zeros((1, 1, 4, 4), "float32")
INDICES = np.zeros(X.shape, "int32")
PLANE = np.broadcast_to(np.float32(0), (1, 1, 2**16, 2**15))
WIDE = np.broadcast_to(np.float32(0), (2, 2**40))

REFUSED: dict[type[Exception], list[Callable[[], Any]]] = {
    phi.InvalidArgumentError: [
        lambda: phi.pool2d(X, MOST + 1),
        lambda: phi.pool2d(X, 2, paddings=2**70),
        lambda: phi.max_pool2d_with_index(PLANE, 2),
        lambda: phi.nearest_interp(X, MOST + 1),
        lambda: phi.bicubic_interp(X, scale_factor=1e30),
        lambda: phi.downsample(X, MOST + 1),
    ],
    MemoryError: [
        lambda: phi.pool2d(X, MOST, adaptive=True),
        lambda: phi.pool2d(X, 1, paddings=2**20),
        lambda: phi.bilinear_interp(X, (MOST, 1000)),
        lambda: phi.bilinear_interp_grad((1, 1, MOST, 1000), X, 4),
        lambda: phi.unpool2d(X, INDICES, 2, output_size=(2**15, 2**15)),
        lambda: phi.gather_nd(WIDE, np.zeros((1, 1), int)),
    ],
}


def refuse_all() -> list[float]:
    """The seconds that each refusal took. The process stays capped."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + CAP, used + CAP))
    seconds = []
    for error, calls in REFUSED.items():
        for number, call in enumerate(calls):
            start = time.perf_counter()
            try:
                call()
            except error:
                seconds.append(time.perf_counter() - start)
            else:
                raise AssertionError(f"call {number} did not raise {error.__name__}")
    return seconds
