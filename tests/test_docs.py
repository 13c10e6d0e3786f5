"""The examples in docstrings, the README and docs/ run, and give what they show."""

import doctest
import inspect
import operator
import re
import runpy
import shutil
import sys
import types
from unittest import mock

import numpy as np
import pytest

import phi
import phi.testing
from benchmarks import forms, publish
from docs import write_ops
from phi.bench.benches import bench_for
from phi.bench.measure import measure
from phi.testing import workload as workloads
from phi.testing.kit import all_suites
from phi.testing.pool.workloads import pooling
from tests.helpers import ROOT, code_of

FUNCTIONS = [name for name in phi.__all__ if inspect.isfunction(getattr(phi, name))]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("name", [*FUNCTIONS, "testing.check"])
def test_docstring_example(name, monkeypatch):
    monkeypatch.setattr("phi.kernels.cpu.runtime.threads._thread_count", None)  # one sets it
    text = operator.attrgetter(name)(phi).__doc__
    test = doctest.DocTestParser().get_doctest(text, {"np": np, "phi": phi}, name, None, None)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted > 0
    assert result.failed == 0


def test_every_op_is_a_public_function():
    assert set(phi.registry.list_ops()) <= set(FUNCTIONS)


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda p: p.name)
def test_page_examples(page, need, monkeypatch):
    for peer in ("paddle", "torch", "transformers", "dask"):
        if re.search(rf"import .*{peer}", code_of(page)):
            need(peer)
    if "pyopencl" in code_of(page):
        need("opencl")
    monkeypatch.setitem(sys.modules, "page", module := types.ModuleType("page"))
    try:
        exec(code_of(page), vars(module))
    finally:
        if bridge := sys.modules.get("phi.interop.torch"):
            bridge.disable()
            sys.modules["torch"].use_deterministic_algorithms(False)


@pytest.mark.usefixtures("scope")
def test_the_guides_cuda_kernel(need):
    need("cuda")
    page = (ROOT / "docs/guides/add-a-kernel.md").read_text("utf-8")
    exec(re.findall(r"```py\n(.*?)```", page, re.DOTALL)[0], {"phi": phi, "np": np})


def test_the_reference_of_ops_is_up_to_date():
    page = write_ops.PAGE.read_text("utf-8")
    assert page == write_ops.page(), "run `python -m docs.write_ops`"
    assert set(phi.registry.list_ops()) <= set(re.findall(r"^#+ (\w+)$", page, re.MULTILINE))


def test_the_tables_of_figures_are_those_of_the_saved_results():
    page = publish.PAGE.read_text("utf-8")
    assert page.count("<!-- end -->") == len(list(publish.RESULTS.glob("*.json"))) == 4
    assert publish.with_tables(page) == page


def test_the_benchmark_saves_its_rows_and_redraws_the_page(need, tmp_path, monkeypatch):
    for package in ("torch", "onnxruntime", "matplotlib"):
        need(package)
    monkeypatch.setattr(publish, "RESULTS", shutil.copytree(publish.RESULTS, tmp_path / "results"))
    monkeypatch.setattr(publish, "PAGE", shutil.copy(publish.PAGE, tmp_path / "page.md"))
    monkeypatch.setattr(publish, "CHART", tmp_path / "chart.svg")
    monkeypatch.setattr(workloads, "HOST_CELLS", 2**14)
    monkeypatch.setattr(sys, "argv", ["", "scatter", "--repeats=1", "--save"])
    monkeypatch.setenv("MALLOC_MMAP_MAX_", "0")
    runpy.run_module("benchmarks")
    assert set(publish.load("cpu")["scatter"].rows[-1].peers) == {"PyTorch", "ONNX Runtime"}
    assert "| gather, rows | 256 of 64x64 |" in publish.PAGE.read_text("utf-8")
    assert all(family in publish.CHART.read_text("utf-8") for family in all_suites())


def test_the_benchmark_can_check_values_and_time_no_peer(need, monkeypatch):
    need("torch")
    monkeypatch.setattr(workloads, "HOST_CELLS", 2**14)
    monkeypatch.setattr(sys, "argv", ["", "scatter", "--repeats=1", "--alone"])
    with mock.patch("phi.bench.torch_peer.TorchPeer.check") as check:
        rows = runpy.run_module("benchmarks")["results"]["scatter"]
    assert check.call_count == len(rows) == 4
    assert not any(row.peers for row in rows)


def test_a_peer_that_fails_a_workload_only_loses_its_own_figure():
    peer = mock.Mock(describe=lambda: "Peer", times=mock.Mock(side_effect=RuntimeError("no room")))
    with pytest.warns(UserWarning, match="Peer fails .*no room"):
        rows = measure(
            bench_for("cpu", 1), pooling("avg", (2, 2, 0), (1, 2, 8, 8)), "float32", 1, [peer]
        )
    assert [(len(row.phi), row.peers) for row in rows] == [(2, {})] * 2


def test_forms_are_counted_also_for_calls_that_threads_would_share(monkeypatch):
    monkeypatch.setattr("phi.kernels.cpu.runtime.threads.BYTES_PER_SHARE", 64)
    monkeypatch.setattr("phi.kernels.cpu.runtime.threads._thread_count", 2)
    assert forms.forms(forms.CALLS["max 3, stride 2"], 3, "cpu") == (1, 1)
