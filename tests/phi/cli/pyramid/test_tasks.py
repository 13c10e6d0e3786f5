"""How `phi pyramid` divides its work: bounded memory, and clusters."""

import os
import threading

import numpy as np
import pytest
import tifffile

import phi
from tests.phi.cli.pyramid.volumes import OUT, VOLUME, Result


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("chunks", [(1, 40, 50), (9, 40, 1), (9, 40, 50)])
def test_a_large_chunk_is_decoded_once(cli, zarr, monkeypatch, chunks):
    from phi.pyramid.readers import Chunked

    decoded, read = [], Chunked.read

    def counted(self, region):
        spans = zip(region, chunks, strict=True)
        decoded.append(np.prod([-(-span.stop // n) - span.start // n for span, n in spans]))
        return read(self, region)

    monkeypatch.setattr(Chunked, "read", counted)
    array = zarr.create_array("in.zarr", data=VOLUME, chunks=chunks)
    cli(f"pyramid in.zarr {OUT} --axes zyx --levels 1")
    assert sum(decoded) == array.nchunks


@pytest.mark.parametrize(
    "chunks", [(1, 4096, 4096), (4096, 4096, 1), (100, 100, 100), (4096, 8, 8), (37, 500, 700)]
)
def test_what_a_task_holds_is_bounded(zarr, tmp_path, chunks):
    from phi.pyramid.build import plan

    zarr.create_array(tmp_path / "in", shape=(4096,) * 3, chunks=chunks, dtype="uint16")
    pyramid = plan(tmp_path / "in", tmp_path / OUT, names="zyx")
    for step in pyramid.steps(pyramid.source.reader, tmp_path):
        assert 2 * np.prod(step.blocking.part) <= 48 << 20
        assert 2 * np.prod(step.blocking.piece) <= 32 << 20


@pytest.mark.usefixtures("small_blocks")
def test_a_cluster_that_loses_a_worker(cli, need, monkeypatch, request):
    distributed = need("distributed")
    from phi.pyramid.steps import Step

    lost, ended, write = {}, threading.Event(), Step._write

    def write_or_leave(self, region, cells):
        worker = distributed.get_worker()
        if lost.setdefault("worker", worker) is worker:
            write(self, region, cells + 1)  # which the next try must write over
            worker.loop.add_callback(worker.close, executor_wait=False)
            ended.wait()
        else:
            write(self, region, cells)

    request.addfinalizer(ended.set)
    monkeypatch.setattr(Step, "_write", write_or_leave)
    tifffile.imwrite("in.tif", VOLUME, compression="zlib", rowsperstrip=8)
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "protocol": "tcp"}
    options["dashboard_address"] = "127.0.0.1:0"
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        cli(f"pyramid in.tif {OUT} --axes zyx --levels 2 --scheduler {cluster.scheduler_address}")
        assert len(cluster.scheduler.workers) == 1
    Result().check(VOLUME, 2)


def test_a_worker_that_cannot_see_the_result_says_so(tmp_path):
    from phi.pyramid.build import plan

    np.save(tmp_path / "in.npy", VOLUME[0])
    pyramid = plan(tmp_path / "in.npy", tmp_path / OUT)
    (step,) = pyramid.steps(pyramid.source.reader, tmp_path / "on another machine")
    with pytest.raises(phi.InvalidArgumentError, match="every worker must see the same files"):
        step.make_block(0)
    assert os.listdir(tmp_path) == ["in.npy"]


def test_workers(cli, need):
    need("distributed")
    np.save("in.npy", VOLUME)
    cli(f"pyramid in.npy {OUT} --axes zyx --workers 1")
    Result().check(VOLUME)
