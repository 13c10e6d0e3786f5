"""A program that was written against a release keeps working."""

import inspect
import json
import pkgutil
import re
import subprocess

import numpy as np
import pytest

import phi
from phi.registry import Plan, register_kernel, register_op
from tests.helpers import ROOT, python
from tests.released.surface import MODULES, PINNED, command_line, parameters

FIRST_RELEASE = "89f1d14"
FIRST_OPS = re.compile(
    r"((lp_|max_|un)?pool[123]d(_with_index)?|(nearest|(bi|tri)?linear|bicubic)_interp"
    r"|gather_nd|scatter_nd(_add)?)(_grad)?"
)
RELEASED = json.loads(PINNED.read_text())


@pytest.mark.parametrize("module", sorted({name.split(":")[0] for name in RELEASED if ":" in name}))
def test_names_and_signatures(module, need):
    if module.startswith("phi.interop"):
        need(module.rpartition(".")[2])
    for name in (name for name in RELEASED if name.startswith(f"{module}:")):
        home, _, path = name.partition(":")
        thing, released = pkgutil.resolve_name(name), RELEASED[name]
        assert home not in MODULES or path.partition(".")[0] in pkgutil.resolve_name(home).__all__
        if released:
            now = parameters(thing)
            # New parameters are optional, and move none that can go by position.
            assert [each for each in now if each in released] == released, name
            assert all("=" in each for each in now if each not in released), name
            by_position = [each for each in released if each.startswith("positional")]
            assert now[: len(by_position)] == by_position, name


def test_a_device_needs_no_new_method():
    device = pkgutil.resolve_name("phi.registry:Device")
    assert inspect.isabstract(device)
    assert device.__abstractmethods__ == {"owns", "empty", "from_numpy", "to_numpy"}


def test_commands_and_flags():
    now = command_line()
    for command in (name for name in RELEASED if name.startswith("phi ")):
        assert set(RELEASED[command]) <= set(now[command]), command


@pytest.fixture
def release(tmp_path):
    """The docs and examples of the first release."""
    command = ["git", "-C", ROOT, "archive", FIRST_RELEASE, "README.md", "docs", "examples"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the git history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path


def test_its_docs_and_plug_in_run_unchanged(release, need):
    for peer in ("paddle", "torch", "dask"):
        need(peer)
    code = f"""
import pathlib, phi
from tests.helpers import code_of
pages = [code_of(page) for page in pathlib.Path({str(release)!r}).rglob("*.md")]
for page in pages:
    with phi.registry.scope():
        exec(page, {{"__name__": __name__}})
import phi_xpu
statuses = [phi.testing.check(*key).status for key in phi.testing.keys("xpu")]
print(sum(map(bool, pages)), phi_xpu.__file__, statuses.count("passed"), statuses.count("failed"))
"""
    plug_in = release / "examples/xpu"
    last_line = python(code, path=str(plug_in)).splitlines()[-1]
    assert last_line == f"10 {plug_in}/phi_xpu/__init__.py 6 0"


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("override", [False, True])
def test_a_program_keeps_its_own_op_whose_name_is_now_built_in(override):
    newer = [op for op in phi.registry.list_ops() if not FIRST_OPS.fullmatch(op)]
    assert newer
    for name in newer:
        register_op(name, override=override)(lambda x, /, times: Plan(outputs=(x,)))
        register_kernel(name, "cpu", "float64")(lambda plan, dtype: np.negative)
        assert phi.call(name, np.ones(1), times=2).tolist() == [-1]
        assert len(phi.registry.list_kernels(name)) == 1
