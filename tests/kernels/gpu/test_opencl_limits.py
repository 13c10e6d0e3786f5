"""What the OpenCL specification leaves to a device or to the caller, and the pool of buffers."""

import time
import weakref
from unittest import mock

import numpy as np
import pytest

import phi
from phi.kernels.gpu.runtime import opencl, opencl_memory
from phi.kernels.gpu.runtime.device import MOST_PLACES, Tables
from tests.helpers import random

pytestmark = pytest.mark.usefixtures("scope")
MIB = 1 << 20


@pytest.fixture
def cl(need):
    need("opencl")
    return need("pyopencl")


@pytest.fixture
def x(cl):
    return phi.to_device(random(1, 1, 64), "opencl")


@pytest.fixture
def pool(x):
    return opencl_memory.Pool(x.context, x.queue.device.max_mem_alloc_size)


def lent(cl, queue, data, skip):
    """An array in the host's own memory, so many bytes past a boundary of 64."""
    block = np.zeros(data.nbytes + 128, "uint8")
    block = block[-block.ctypes.data % 64 + skip :][: data.nbytes]
    block[:] = data.ravel().view("uint8")
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    buffer = cl.Buffer(queue.context, flags, hostbuf=block)
    return cl.array.Array(queue, data.shape, data.dtype, data=buffer)


@pytest.mark.parametrize("skip", [1, 4])
def test_memory_that_the_host_lends_may_start_anywhere(cl, x, skip):
    source, out = (lent(cl, x.queue, random(1, 1, n), skip) for n in (64, 32))
    with mock.patch.object(opencl, "fit", wraps=opencl.fit) as fit:
        phi.pool1d(source, 2, out=out)
    forms = {(call.args[0].program.name, call.args[3]) for call in fit.mock_calls}
    assert ("pool_tile", skip == 1) in forms  # aligned only if it ran on copies
    assert np.array_equal(phi.to_numpy(out).ravel(), random(32, 2).max(1))


def test_out_is_neither_read_only_nor_a_sub_buffer_of_an_input(cl, x):
    def over(buffer, cells):
        return cl.array.Array(x.queue, (1, 1, cells), "float32", data=buffer)

    whole = cl.Buffer(x.context, cl.mem_flags.READ_WRITE, 256)
    with pytest.raises(phi.InvalidArgumentError, match="out overlaps x"):
        phi.pool1d(over(whole, 64), 2, out=over(whole[:128], 32))
    with pytest.raises(phi.InvalidArgumentError, match="out is read-only"):
        phi.pool1d(x, 2, out=over(cl.Buffer(x.context, cl.mem_flags.READ_ONLY, 128), 32))


def test_a_queue_is_flushed_after_a_launch_and_before_another_waits_for_it(cl, x, monkeypatch):
    other, flushed = cl.CommandQueue(x.context), []
    x.add_event(cl.enqueue_marker(other))
    monkeypatch.setattr(cl.CommandQueue, "flush", lambda queue: flushed.append(queue))
    phi.pool1d(x, 2)
    assert flushed == [other, x.queue]


def test_a_device_that_flushes_subnormals_only_moves_floats_unless_allowed(cl, x, monkeypatch):
    flushing = x.queue.device.single_fp_config & ~cl.device_fp_config.DENORM
    monkeypatch.setattr(cl.Device, "single_fp_config", flushing)
    with pytest.raises(phi.UnimplementedError, match=r"subnormal.*PHI_ALLOW_FLUSH_TO_ZERO=1"):
        phi.pool1d(x, 2)
    assert np.array_equal(phi.to_numpy(phi.pad(x, 1)).ravel(), np.pad(random(64), 1))
    monkeypatch.setenv("PHI_ALLOW_FLUSH_TO_ZERO", "1")
    assert np.array_equal(phi.to_numpy(phi.pool1d(x, 2)).ravel(), random(32, 2).max(1))


@pytest.mark.parametrize(
    ("fact", "value", "message"),
    [
        ("double_fp_config", 0, "has no float64"),
        ("local_mem_size", 64, "has 64 bytes of local memory, and pool_planes needs"),
        ("max_work_group_size", 1, "allows pool_planes work-groups of 1, and it needs 2"),
    ],
)
def test_a_kernel_names_what_its_device_lacks(cl, monkeypatch, fact, value, message):
    x = phi.to_device(random(1, 1, 32, dtype="float64"), "opencl")
    monkeypatch.setattr(cl.Device, fact, value)
    with pytest.raises(phi.UnimplementedError, match=message):
        phi.pool1d(x, global_pooling=True)


@pytest.mark.parametrize(
    ("facts", "lack"),
    [
        ({"compiler_available": 0}, "a compiler"),
        ({"version": "OpenCL 1.1 Mesa"}, "OpenCL 1.2"),
        ({"endian_little": 0}, "the host's byte order"),
        ({"profile": "EMBEDDED_PROFILE", "extensions": ""}, "integers of 64 bits"),
        ({"single_fp_config": 0}, "infinities and rounding to nearest"),
    ],
)
def test_a_device_that_can_run_no_kernel_is_refused(cl, x, facts, lack):
    x = x.with_queue(cl.CommandQueue(x.context))
    with mock.patch.multiple(cl.Device, **facts), pytest.raises(phi.UnavailableError, match=lack):
        phi.pool1d(x, 2)


def test_wide_indices_need_wide_atomics(cl, x, monkeypatch):
    monkeypatch.setattr(cl.Device, "extensions", "")
    monkeypatch.setattr("phi.kernels.gpu.unpool.index_dtype", lambda *sizes: "int64")
    indices = phi.to_device(np.zeros((1, 1, 64), "int32"), "opencl")
    with pytest.raises(phi.UnimplementedError, match="no atomics of 64 bits"):
        phi.unpool1d(x, indices, 2)


def test_the_pool_is_bounded_over_changing_sizes(pool):
    for size in range(8 * MIB, 100 * MIB, MIB):
        pool(size)
        assert size <= pool.managed_bytes <= 2.2 * size + opencl_memory.BYTES_KEPT


def test_a_repeated_step_asks_the_driver_for_nothing(pool):
    def step():
        kept = [pool(n * MIB) for n in (90, 3, 40)]
        return {buffer.int_ptr for buffer in kept} | {pool(n * MIB).int_ptr for n in (70, 1, 20)}

    first, held = step(), pool.managed_bytes
    assert (step(), pool.managed_bytes) == (first, held)


def test_a_buffer_that_lies_idle_goes_back(pool, monkeypatch):
    pool(10 * MIB)
    later = time.monotonic() + 2 * opencl_memory.IDLE_SECONDS
    monkeypatch.setattr(opencl_memory, "_next_sweep", 0)
    monkeypatch.setattr(time, "monotonic", lambda: later)
    pool(1000)
    assert pool.managed_bytes < 2000


def test_a_shortage_of_memory_empties_the_pools_before_it_is_reported(cl, x, pool):
    shortage = cl.MemoryError(
        cl._cl._ErrorRecord("clEnqueue", cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, "")
    )
    pool(MIB)
    assert opencl_memory.with_room_made(x.queue, mock.Mock(side_effect=[shortage, 7])) == 7
    assert pool.managed_bytes == 0
    with pytest.raises(MemoryError, match="has run out of memory"):
        opencl_memory.with_room_made(x.queue, mock.Mock(side_effect=shortage))


def test_a_table_is_kept_for_few_queues(cl, x):
    tables = Tables(opencl.OPENCL, np.arange(4))
    arrays = [x.with_queue(cl.CommandQueue(x.context)) for _ in range(3 * MOST_PLACES)]
    copies = [weakref.ref(tables.beside(array)[0]) for array in arrays]
    assert sum(copy() is not None for copy in copies) == MOST_PLACES
    assert tables.beside(arrays[-1])[0] is copies[-1]()
