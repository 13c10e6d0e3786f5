import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import phi
from phi.testing.case import as_tuple

ROOT = Path(__file__).parents[1]


def random(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def bits(result):
    """The bytes of each array of a result, in row-major order."""
    return [phi.to_numpy(array).tobytes() for array in as_tuple(result)]


def python(code, *, under=(), **environment):
    """Run code in a new process, with phi on its path, and return what it prints."""
    path = os.pathsep.join([str(ROOT), environment.pop("path", ""), os.getenv("PYTHONPATH", "")])
    done = subprocess.run(
        [*under, sys.executable, "-c", code],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def random_window(rng, rank):
    """A shape, and a window with even padding that PyTorch, Paddle and ONNX all accept."""
    kernel = rng.integers(1, 5, rank)
    attributes = {
        "kernel_size": kernel.tolist(),
        "strides": rng.integers(1, 4, rank).tolist(),
        "paddings": rng.integers(0, kernel // 2 + 1).tolist(),
        "ceil_mode": bool(rng.integers(2)),
    }
    shape = (2, int(rng.choice([3, 6])), *rng.integers(7, 15 if rank > 1 else 60, rank).tolist())
    return shape, attributes
