import contextlib
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import phi
from phi.kernels.gpu.runtime.device import Room
from phi.resolve import as_tuple

RARE_COLLECTIONS = 100_000, 20, 100  # with the usual thresholds, they take a seventh of a compile
ROOT = Path(__file__).parents[1]
FAMILIES = sorted(file.parent.name for file in ROOT.glob("phi/ops/*/__init__.py"))


def random(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def code_of(page):
    """The Python examples of a page of the docs, as one program."""
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def bits(result):
    """The bytes of each array of a result, in row-major order."""
    return [phi.to_numpy(array).tobytes() for array in as_tuple(result)]


def family_tests(family):
    """The module of a family's kernel tests. It also gives two sets of cases to the shared tests.

    `small_set()` reaches each of its GPU sources, kinds, dtypes and memory orders, in few cells.
    `busy_set(seed, strays)` has work for several threads; with `strays` it checks no indices.
    """
    return importlib.import_module(f"tests.kernels.test_{family}")


def every_family(seed=0, strays=False):
    """Cases of each family, forward and gradient."""
    return [case for family in FAMILIES for case in family_tests(family).busy_set(seed, strays)]


def check_repeats(case, device, runs=20):
    """Into poisoned outputs, so every cell must be written, and with the same bits each time."""
    first = as_tuple(case.run(device))
    for _ in range(runs):
        out = [phi.to_device(np.full_like(phi.to_numpy(array), 77), device) for array in first]
        again = case._replace(attributes=case.attributes | {"out": out}).run(device)
        assert bits(again) == bits(first)


@contextlib.contextmanager
def patched(values):
    """With these names changed. No plan that was cached before is used, and none is kept after."""
    with phi.registry.scope():
        pass
    with phi.registry.scope(), contextlib.ExitStack() as stack:
        for name, value in values.items():
            stack.enter_context(mock.patch(name, value))
        yield


def with_room(shared_bytes):
    """The patches for GPUs with so little shared memory, and blocks of one warp."""
    devices = "cuda.CUDA", "opencl.OPENCL"
    return {f"phi.kernels.gpu.runtime.{d}.room": lambda a: Room(shared_bytes, 32) for d in devices}


def onnx_node_tests(op_type):
    """Each test of one ONNX op, with its attributes, inputs and outputs."""
    import onnx

    # The public collect_testcases would make the cases of every op.
    importlib.import_module(f"onnx.backend.test.case.node.{op_type.lower()}")
    found = []
    for test in importlib.import_module("onnx.backend.test.case.node")._NodeTestCases:
        node, *others = test.model.graph.node
        if node.op_type == op_type and not others:
            given = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            found.append((test, given, *test.data_sets[0]))
    return found


def python(code, *, under=(), **environment):
    """Run code in a new process, with phi on its path, and return what it prints."""
    path = os.pathsep.join([str(ROOT), environment.pop("path", ""), os.getenv("PYTHONPATH", "")])
    done = subprocess.run(
        [*under, sys.executable, "-c", f"import gc; gc.set_threshold{RARE_COLLECTIONS}\n{code}"],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def install_plugins(folder, *entries):
    """Make these entry points, each "name = module", known to a process that searches `folder`."""
    metadata = folder / "plugs-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: plugs\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("\n".join(["[phi.plugins]", *entries]))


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
