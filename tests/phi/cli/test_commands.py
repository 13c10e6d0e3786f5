import json
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import phi
from phi.cli.options import read_value
from phi.plans.dtypes import FLOATS
from phi.registry import Plan, register_kernel, register_op
from phi.testing import workload as workloads
from tests.helpers import ROOT, python, random


def test_ops(cli):
    assert [op["name"] for op in json.loads(cli("ops --json").out)] == phi.registry.list_ops()
    assert re.search(r"unpool3d +unpool3d_grad +Undo", cli("ops").out)
    shown = cli("ops gather_nd").out
    assert "gather_nd(x, index, /, batch_dims=0, *, check_indices=True) -> y" in shown
    assert "gradient: gather_nd_grad" in shown
    assert "ops/scatter/__init__.py:" in shown
    assert "x.shape[batch_dims + k:]" in shown


def test_kernels(cli):
    assert len(json.loads(cli("kernels --json").out)) == len(phi.registry.list_kernels())
    (kernel,) = json.loads(cli("kernels scatter_nd --device CUDA --dtype int8 --json").out)
    assert kernel["source"] == phi.registry.get_kernel("scatter_nd", "cuda", "int8").source
    row = r"scatter_nd +cpu +float16 bfloat16 .* bool +\S*kernels/scatter.py:\d+ +An integer mean"
    assert re.search(row, cli("kernels scatter_nd").out)
    assert cli("kernels pool2d_grad --dtype bool").out == "No kernel matches.\n"


def test_devices_in_a_process_with_no_gpu_package():
    code = """
import runpy, sys
sys.modules["cupy"] = sys.modules["pyopencl"] = None
sys.argv[1:] = ["devices", *{}]
runpy.run_module("phi", run_name="__main__")
"""
    assert re.search(r"cpu +yes.*\ncuda +no .*install the extra cuda12", python(code.format([])))
    listed = json.loads(python(code.format(["--json"])))
    assert [device["available"] for device in listed] == [True, False, False]


def test_explain_prints_what_the_function_does(cli):
    shown = cli("explain pool2d 1x3x224x224 kernel_size=3 strides=2 padding_algorithm=same").out
    x = np.zeros((1, 3, 224, 224), "float32")
    assert shown == f"{phi.explain('pool2d', x, 3, 2, padding_algorithm='SAME')}\n"
    assert re.search(r"paddings +\(\(0, 1\), \(0, 1\)\)\n +y +float32 \(1, 3, 112, 112\)", shown)
    assert "kernels/cpu/pool/__init__.py:" in shown


def test_explain_needs_neither_memory_nor_the_device(cli):
    shown = cli("explain gather_nd 1000000000x1000000 5x1 --dtype int8 -d cuda").out
    assert shown.startswith("gather_nd on cuda in int8")
    assert "int8 (5, 1000000)" in shown
    assert "4 to 8, output j at j * 1/2 - 1/4" in cli("explain linear_interp 1x1x4 size=8").out


@pytest.mark.parametrize(
    ("texts", "value"),
    [
        (["2", " 2"], 2),
        (["2,3", "2x3", "2X3", "2\N{MULTIPLICATION SIGN}3", "(2, 3)", "2 3", "2 x 3"], (2, 3)),
        (["[2, 3]", "[2,3]", "[2 3]"], [2, 3]),
        (["0x1"], (0, 1)),
        (["0.5x.25"], (0.5, 0.25)),
        (["[[1, 0], [0, 1]]"], [[1, 0], [0, 1]]),
        (["True", "true", "TRUE"], True),
        (["none", "None"], None),
        (["max", "'max'"], "max"),
        (["1e-1"], 0.1),
    ],
)
def test_values_as_people_type_them(texts, value):
    assert {repr(read_value("name", text)) for text in texts} == {repr(value)}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ops pool2", "Did you mean pool2d"),
        ("kernels --device tpu", "there is no device 'tpu'"),
        ("kernels --dtype float31", "Did you mean float32"),
        ("kernels ''", "there is no op ''"),
        ("explain pool2d 1x1x4x4 kernel=2", "Did you mean kernel_size"),
        ("explain pool2d 1x1x4x4 kernel_size=2.5", "kernel_size must be an int, got 2.5"),
        ("explain pool2d 1x1x4x4 kernel_size=", "cannot read kernel_size from ''"),
        ("explain pool2d 1x1x4x4 kernel_size=[2, 2]", 'in quotes as "[2, 2]"'),
        ("explain pool2d 1x1x4x4 kernel_size=exit()", "cannot read kernel_size"),
        ("explain pool2d 1x1x4x4 kernel_size=2 kernel-size=2", "kernel_size is given twice"),
        ("explain pool2d 1x1x4x4 kernel_size = 2", "takes (x) and then name=value"),
        ("explain pool2d photo kernel_size=2", "x must be a shape such as"),
        ("explain pool2d 1,-1,4,4 kernel_size=2", "x must be a shape such as"),
        ("explain pool2d none kernel_size=2", "x must be an array, got None"),
        ("explain pool2d 4x4 kernel_size=2", "x must have 4 axes"),
        ("check pool2d_grad --dtype bool", "there is no pool2d_grad in bool to check"),
        ("check --device tpu", "there is no device 'tpu'"),
        ("bench resize", "Did you mean resizing"),
        ("bench --dtype int8", "dtype must be one of float16"),
    ],
)
def test_a_mistake_gives_one_line(line, message, cli):
    done = cli(line, code=1)
    assert message in done.err
    assert done.err.count("\n") == 1


@pytest.mark.parametrize(
    "line", ["frobnicate", "ops --jsn", "run pool2d x.npy", "bench --repeats 0"]
)
def test_a_usage_error(line, cli):
    assert "Error" in cli(line, code=2).err


@pytest.mark.parametrize("line", ["check", "bench", "run pool2d x.npy kernel_size=2 -o y.npy"])
def test_a_missing_device(line, cli, monkeypatch):
    monkeypatch.setattr(
        "phi.kernels.gpu.runtime.cuda._why_unavailable", lambda: "install its driver"
    )
    np.save("x.npy", random(1, 1, 4, 4))
    assert "cuda is not usable: install its driver" in cli(f"{line} --device cuda", code=1).err


@pytest.mark.usefixtures("scope")
def test_text_is_never_markup(cli):
    @register_op("[red]op")
    def planner(x, /):
        """[/bold] :smile: \x1b[2J"""
        return Plan(outputs=(x,))

    assert re.search(r"\[red\]op +\[/bold\] :smile: \\x1b\[2J", cli("ops").out)
    assert "'[/x]\\x1b.npy'" in cli("run pool2d [/x]\x1b.npy -o y.npy", code=1).err


def test_check(cli):
    assert "cpu: 1 passed, 0 failed, 0 declined" in cli("check gather_nd --dtype float32").out


@pytest.mark.usefixtures("scope")
def test_check_gives_the_same_outcomes_in_several_processes(cli, monkeypatch):
    def zeros(plan, dtype):
        return lambda *arrays: arrays[-1].fill(0)

    register_kernel("pad_grad", "cpu", FLOATS, override=True)(zeros)
    register_kernel("pad_grad", "cpu", "float64", limits=lambda plan: "no", override=True)(zeros)
    shown = []
    for threads in (1, 2):
        monkeypatch.setattr("phi.kernels.cpu.runtime.threads._thread_count", threads)
        shown.append(json.loads(cli("check pad_grad --json", code=1).out))
    assert shown[0] == shown[1]
    assert [outcome["status"] for outcome in shown[1]] == ["failed"] * 3 + ["declined"]


@pytest.mark.usefixtures("scope")
def test_check_fails_on_a_wrong_kernel_and_where_nothing_ran(cli):
    def zeros(plan, dtype):
        return lambda x, y: y.fill(0)

    register_kernel("pool1d", "cpu", "float32", override=True)(zeros)
    shown = cli("check pool1d --dtype float32", code=1).out
    assert "pool1d on cpu in float32 failed: wrong values" in shown
    assert "phi.call(\n    'pool1d'," in shown
    register_kernel("pool1d", "cpu", "float32", limits=lambda plan: "no", override=True)(zeros)
    (outcome,) = json.loads(cli("check pool1d --dtype float32 --json", code=1).out)
    assert outcome["status"] == "declined"


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("line", ["check --dtype complex64", "check twin"])
def test_check_never_passes_a_kernel_that_has_no_cases(line, cli):
    register_op("twin")(lambda x, /: Plan(outputs=(x,)))
    register_kernel("twin", "cpu", "complex64")(lambda plan, dtype: np.conjugate)
    shown = cli(line, code=1).out
    assert re.search("twin +unchecked +complex64", shown)
    assert "0 passed, 0 failed, 0 declined, 0 missing, 1 unchecked" in shown


def test_version(cli):
    assert cli("--version").out == f"phi {phi.__version__}\n"


def test_bench(cli, monkeypatch, need):
    need("torch")
    monkeypatch.setattr(workloads, "HOST_CELLS", 2**14)
    shown = cli("bench scatter --repeats 1").out
    assert "copy at" in shown
    assert re.search(r"add, rows, skewed +\| 256 of 64x64 +(\| +\d+ ){3}\| +\d+% \|", shown)


@pytest.mark.parametrize("page", ["README.md", "docs/cli.md"])
def test_the_commands_in_the_docs(page, cli, need):
    np.save("x.npy", random(1, 3, 8, 8))
    Image.new("RGB", (8, 8)).save("photo.png")
    tifffile.imwrite("stack.tif", np.ones((5, 8, 8), "u1"), imagej=True, metadata={"axes": "ZYX"})
    commands = "".join(re.findall(r"```console\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))
    if "phi pyramid" in commands:
        need("ome_zarr_models")
    for line in commands.splitlines():
        cli(line.removeprefix("phi ").partition("#")[0])
    if page == "README.md":
        assert Image.open("out.png").size == (16, 16)
        assert Path("stack.ome.zarr/zarr.json").is_file()
    else:
        assert np.count_nonzero(np.load("dx.npy")) == 3 * 4 * 4
