"""What the benchmarks ask of PyTorch."""

from unittest import mock

import pytest

from phi.bench.benches import bench_for
from phi.bench.measure import measure
from phi.testing.pool.workloads import pooling


def test_an_average_that_would_overflow_on_a_gpu_is_judged_on_the_cpu_and_not_timed(need):
    need("torch")
    from phi.bench.torch_peer import TorchPeer

    long, bench = pooling("avg", (22_327,), (1, 2, 280_201)), bench_for("cpu", 1)
    peer = TorchPeer(mock.Mock(is_gpu=True, device="no such device"))
    with mock.patch.object(peer, "check", wraps=peer.check) as check:
        assert [row.peers for row in measure(bench, long, "float32", 1e9, [peer])] == [{}, {}]
    (problem,) = check.call_args.args
    problem.results[0][0, 0, -1] += 1
    with pytest.raises(AssertionError):
        peer.check(problem)
    assert not pooling("avg", (3354,), (1, 2, 176_361)).breaks_torch_on_a_gpu
