"""Imports run one way, and `import phi` stays light."""

import ast
import sys

import pytest

from tests.helpers import ROOT, python


def imports(pattern):
    files = list(ROOT.glob(pattern))
    assert files
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_registry_needs_the_standard_library_only():
    assert {name.split(".")[0] for name in imports("registry/*.py")} <= sys.stdlib_module_names


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        ("phi/plans/*.py", {"registry", "plans"}),
        ("phi/ops/*.py", {"registry", "plans", "ops", "dispatch", "arrays", "resolve"}),
        ("phi/[a-z]*.py", {"registry", "arrays", "resolve", "dispatch", "plan_cache"}),
        ("kernels/**/*.py", {"registry", "plans", "kernels"}),
        ("phi/testing/*.py", {"", "registry", "plans", "arrays", "testing"}),
        ("phi/bench/*.py", {"", "registry", "plans", "arrays", "resolve", "testing", "bench"}),
        (
            "phi/cli/*.py",
            {"", "registry", "plans", "arrays", "resolve", "testing", "bench", "cli", "drafts"},
        ),
        ("phi/testing/reference/*.py", set()),
    ],
)
def test_a_layer_imports_only_those_below_it(pattern, allowed):
    used = {f"{name}.".split(".")[1] for name in imports(pattern) if name.split(".")[0] == "phi"}
    assert used <= allowed


def test_import_and_introspection_load_no_compiler():
    code = """
import sys, numpy, phi
phi.registry.list_kernels(), phi.registry.list_devices()
phi.explain("pool1d", numpy.zeros((1, 1, 4)), 2)
heavy = {"numba", "llvmlite", "cupy", "pyopencl", "torch", "dask", "typer"}
print(sorted(heavy & set(sys.modules)))
"""
    assert python(code) == "[]"


def test_missing_gpu_packages_are_explained():
    code = """
import sys, numpy, phi
sys.modules["cupy"] = sys.modules["pyopencl"] = None
print([(device.name, device.available) for device in phi.registry.list_devices()])
try:
    phi.to_device(numpy.zeros(1), "gpu")
except phi.UnavailableError as error:
    print(error)
"""
    listed, message = python(code).splitlines()
    assert listed == "[('cpu', True), ('cuda', False), ('opencl', False)]"
    assert "install the extra cuda12 or cuda13" in message
    assert "install the extra opencl" in message
