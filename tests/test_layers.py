"""Imports run one way, families keep to themselves, and `import phi` stays light."""

import ast
import re
import sys
from pathlib import PurePath

import pytest

import phi
from tests.helpers import FAMILIES, ROOT, python

SOURCES = {
    PurePath(file.relative_to(ROOT)): file.read_text("utf-8")
    for folder in ("phi", "registry", "kernels")
    for file in (ROOT / folder).rglob("*")
    if file.suffix in (".py", ".cl", ".h")
}
# The files that name families, since they list them or their public functions.
LISTS = {
    "phi/__init__.py", "phi/extend.py", "kernels/cpu/__init__.py", "kernels/gpu/__init__.py",
    "phi/interop/torch/aten/__init__.py", "phi/interop/dask/__init__.py",
}  # fmt: skip
CORE = {"registry", "plans", "arrays", "resolve", "dispatch", "plan_cache", "autodiff"}
# Each file has the first layer that its path starts with. "" is the public API.
LAYERS = {
    "registry/": set(),
    "kernels/": {"registry", "plans", "kernels"},
    "phi/plans/": {"registry", "plans"},
    "phi/ops/": CORE | {"ops"},
    "phi/testing/": CORE | {"", "testing"},
    "phi/bench/": CORE | {"", "testing", "bench"},
    "phi/cli/": CORE | {"", "ops", "testing", "bench", "cli", "drafts", "file_errors", "pyramid"},
    "phi/pyramid/": {"", "registry", "file_errors", "pyramid"},
    "phi/interop/": CORE | {"", "ops", "kernels", "interop"},
    "phi/extend.py": {"plans", "ops"},
    "phi/__init__.py": CORE | {"ops", "kernels"},
    "phi/__main__.py": {"cli"},
    "phi/": CORE - {"plans"},
}


def imports(path):
    """As dotted names. Those of a GPU source are the headers that it includes."""
    if path.suffix != ".py":
        headers = re.findall(r'#include "(.*)\.h"', SOURCES[path])
        return [f"phi.kernels.gpu.{header.replace('/', '.')}" for header in headers]
    names = []
    for node in ast.walk(ast.parse(SOURCES[path])):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level or path.parts[0] == "registry", f"{path} has a relative import"
            names += (f"{node.module}.{alias.name}" for alias in node.names if not node.level)
    return names


def own_imports(path):
    return [name.split(".") for name in imports(path) if name.split(".")[0] == "phi"]


def family_in(parts):
    """The first part of a path or a dotted name that is a family's, or None."""
    return next((part for part in parts if part in FAMILIES), None)


def family_of(path):
    return family_in(path.with_suffix("").parts)


def test_the_registry_needs_the_standard_library_only():
    used = {name for path in SOURCES if path.parts[0] == "registry" for name in imports(path)}
    assert {name.split(".")[0] for name in used} <= sys.stdlib_module_names


def test_a_layer_imports_only_those_below_it():
    for path in SOURCES:
        allowed = next(names for start, names in LAYERS.items() if str(path).startswith(start))
        assert {[*parts, ""][1] for parts in own_imports(path)} <= allowed, path


def test_a_family_has_a_place_in_each_layer():
    places = ["phi/plans/{}.py", "phi/testing/{}/reference.py", "kernels/cpu/{}/__init__.py",
              "kernels/gpu/{}/__init__.py"]  # fmt: skip
    assert len(FAMILIES) >= 4
    assert {PurePath(place.format(name)) for name in FAMILIES for place in places} <= set(SOURCES)


def test_only_the_lists_import_a_family_from_outside():
    for path in (path for path in SOURCES if str(path) not in LISTS):
        assert set(map(family_in, own_imports(path))) <= {None, family_of(path)}, path


def test_a_reference_shares_no_code():
    for family in FAMILIES:
        assert own_imports(PurePath(f"phi/testing/{family}/reference.py")) == []


def test_no_code_outside_a_family_knows_the_name_of_an_op():
    """Nor a piece of one, by which it could guess, nor that of an input."""
    ops = phi.registry.list_ops()
    pieces = {piece for op in ops for piece in re.split(r"_|\dd", op) if len(piece) > 2}
    names = {*ops, *pieces, "dy", "mask", "indices", "updates"} - {"index", "max", "add", "with"}
    for path in SOURCES:
        if path.suffix == ".py" and not family_of(path) and str(path) not in LISTS:
            assert not names & set(compared_words(ast.parse(SOURCES[path]))), path


def compared_words(tree):
    """The strings in comparisons and in tests of a prefix or suffix, less their underscores."""
    for node in ast.walk(tree):
        method = getattr(getattr(node, "func", None), "attr", "")
        if isinstance(node, ast.Compare) or method.endswith(("swith", "prefix", "suffix")):
            constants = (each for each in ast.walk(node) if isinstance(each, ast.Constant))
            yield from (each.value.strip("_") for each in constants if isinstance(each.value, str))


@pytest.mark.parametrize(
    ("package", "home"),
    [("torch", "phi/interop/torch/internals.py"),
     ("cupy", "kernels/gpu/runtime/cupy_internals.py")],
)  # fmt: skip
def test_the_private_names_of_a_package_are_in_one_module(package, home):
    private = re.compile(rf"\b{package}(\.\w+)*(\.| import )_[a-zA-Z]")
    assert PurePath(home) in SOURCES
    assert {str(path) for path, text in SOURCES.items() if private.search(text)} <= {home}


def test_import_and_introspection_load_no_compiler():
    code = """
import sys, numpy, phi
phi.registry.list_kernels(), phi.registry.list_devices()
phi.explain("pool1d", numpy.zeros((1, 1, 4)), 2)
heavy = {"llvmlite", "cupy", "pyopencl", "torch", "dask", "typer"}
print(sorted(heavy & set(sys.modules)))
"""
    assert python(code) == "[]"


def test_the_help_loads_no_reader_or_scheduler():
    code = """
import atexit, sys, phi.cli
heavy = {"llvmlite", "dask", "distributed", "zarr", "nibabel", "tifffile", "ome_zarr_models"}
atexit.register(lambda: print(sorted(heavy & set(sys.modules))))
phi.cli.main(["pyramid", "--help"])
"""
    assert python(code).endswith("\n[]")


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
