"""What is particular to CuPy and PyOpenCL arrays."""

import threading

import numpy as np
import pytest

import phi
from phi.kernels.gpu.runtime.sources import Program
from phi.testing.case import window
from tests.helpers import bits, random


@pytest.mark.parametrize("attributes", [window(3, 2, 1), {"global_pooling": True}], ids=str)
@pytest.mark.parametrize("last", [False, True])
def test_an_array_off_the_16_byte_boundary_gives_the_same_bits(gpu, attributes, last):
    def results(skip):
        flat = phi.to_device(np.concatenate([np.zeros(skip, "float32"), random(1024)]), gpu)[skip:]
        x = flat.reshape(2, 8, 8, 8).transpose((0, 3, 1, 2) if last else (0, 1, 2, 3))
        return bits(phi.pool2d(x, pooling_type="avg", **attributes))

    assert results(1) == results(4) == results(0)


@pytest.mark.parametrize("bits", [32, 64])
def test_multiply_shift_division_is_exact(bits):
    program, most = Program("scatter/locate", (("INDEX_BYTES", bits // 8),)), 2 ** (bits - 1) - 1
    drawn = np.random.default_rng(0).integers(1, most, 200) >> np.arange(200) % (bits - 8)
    for divisor in [*range(1, 70), most // 2 + 1, most, *filter(None, drawn.tolist())]:
        _, multiplier, shift = program.words(divisor, "Divisor")
        assert -most - 1 <= multiplier <= most
        top = most // divisor * divisor
        for n in (0, divisor - 1, divisor, top - 1, top, most):
            assert ((n * (multiplier % 2**bits) >> bits) + n) % 2**bits >> shift == n // divisor


def test_opencl_runs_on_the_arrays_queue_after_its_events(need):
    need("opencl")
    import pyopencl as cl

    data = random(1, 1, 64)
    expected = bits(phi.pool1d(phi.to_device(data, "opencl"), 2))
    x = phi.to_device(np.zeros_like(data), "opencl")
    gate, uploads, own = cl.UserEvent(x.context), x.queue, cl.CommandQueue(x.context)
    x.add_event(cl.enqueue_copy(uploads, x.base_data, data, wait_for=[gate], is_blocking=False))
    try:
        y = phi.pool1d(x.with_queue(own), 2)
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert y.queue == own
    assert bits(y) == expected


def test_opencl_arrays_need_a_queue_and_one_context(need):
    need("opencl")
    import pyopencl as cl
    import pyopencl.array

    x = phi.to_device(random(1, 1, 4), "opencl")
    phi.pool1d(x, 2)
    with pytest.raises(phi.InvalidArgumentError, match="must have a queue"):
        phi.pool1d(x.with_queue(None), 2)
    elsewhere = cl.CommandQueue(cl.Context([x.queue.device]))
    dy = pyopencl.array.to_device(elsewhere, random(1, 1, 2))
    with pytest.raises(phi.InvalidArgumentError, match="but dy is on OpenCL context"):
        phi.pool1d_grad(x, None, dy, 2)
    assert phi.pool1d(dy, 2).context == elsewhere.context


def test_opencl_queues_share_neither_memory_nor_waits(need):
    need("opencl")
    import pyopencl as cl

    x = phi.to_device(np.ones((1, 1, 2048), "float32"), "opencl")
    held, gate = cl.CommandQueue(x.context), cl.UserEvent(x.context)
    cl.enqueue_barrier(held, wait_for=[gate])
    try:
        y = phi.nearest_interp(x.with_queue(held)[..., ::2], 8)
        del x  # now both the input and its packed copy are free, but not yet read
        others = [phi.to_device(np.full((1, 1, n), -1, "float32"), "opencl") for n in (1024, 2048)]
        unheld = phi.nearest_interp(others[1][..., ::2], 8)
        assert (phi.to_numpy(unheld) == -1).all()
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert (phi.to_numpy(y) == 1).all()
    assert all((phi.to_numpy(other) == -1).all() for other in others)


def test_an_unchecked_scatter_does_not_wait_for_its_queue(need):
    need("opencl")
    cl = need("pyopencl")
    arrays = np.zeros(100_000, "float32"), np.ones((10_000, 1), int), np.ones(10_000, "float32")
    x, *others = (phi.to_device(array, "opencl") for array in arrays)
    phi.scatter_nd_add(x, *others)
    gate = cl.UserEvent(x.context)
    rescue = threading.Timer(60, gate.set_status, [cl.command_execution_status.COMPLETE])
    others[0].add_event(gate)
    rescue.start()
    y = phi.scatter_nd_add(x, *others, check_indices=False)
    rescue.cancel()
    assert gate.command_execution_status != cl.command_execution_status.COMPLETE
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert phi.to_numpy(y)[:3].tolist() == [0, 10_000, 0]


def test_a_big_endian_array_on_a_gpu_is_refused(need):
    need("opencl")
    index = phi.to_device(np.array([[1]]), "opencl")
    swapped = need("pyopencl.array").to_device(index.queue, np.ones((2, 1, 2), ">f4"))
    for call in (lambda: phi.gather_nd(swapped, index), lambda: phi.pool1d(swapped, 2)):
        with pytest.raises(phi.InvalidArgumentError, match="native byte order"):
            call()
