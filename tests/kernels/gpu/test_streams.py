"""CUDA streams and graphs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import phi
from phi.resolve import as_tuple
from tests.helpers import bits, every_family


@pytest.fixture
def cupy(need):
    need("cuda")
    return need("cupy")


def uploaded(case):
    return [phi.to_device(array, "cuda") for array in case.inputs]


def test_a_warm_call_may_be_the_first_thing_that_a_thread_does(cupy):
    x = cupy.arange(8, dtype="float32").reshape(1, 1, 8)
    out = phi.pool1d(x, 2)
    x += 1
    with ThreadPoolExecutor(1) as fresh:
        fresh.submit(phi.pool1d, x, 2, out=out).result()
    assert out.ravel().tolist() == [2, 4, 6, 8]


def test_calls_on_two_streams(cupy):
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
    busy = cupy.ones(1 << 26)
    for pair in zip(*(every_family(seed, strays=True) for seed in (0, 1)), strict=True):
        sources, results = list(map(uploaded, pair)), []
        cupy.cuda.Device().synchronize()
        for stream, case, arrays in [*zip(streams, pair, sources, strict=True)] * 3:
            with stream:
                busy.sum()  # so that a launch on any other stream would run before its inputs exist
                inputs = [array.copy("K") for array in arrays]
                results.append((case, phi.call(case.op, *inputs, **case.attributes)))
                for array in inputs:
                    array.fill(0)
        cupy.cuda.Device().synchronize()
        for case, result in results:
            case.judge(list(map(phi.to_numpy, as_tuple(result))))


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("warm", [False, True])
def test_a_graph_replays_on_new_data_and_outlives_its_plan(cupy, warm):
    for first, second in zip(*(every_family(seed, strays=True) for seed in (0, 1)), strict=True):
        with cupy.cuda.Stream(non_blocking=True) as stream:
            inputs = uploaded(first)
            if warm:
                phi.call(first.op, *inputs, **first.attributes)
            stream.begin_capture()
            results = as_tuple(phi.call(first.op, *inputs, **first.attributes))
            graph = stream.end_capture()
            with phi.registry.scope():  # which drops every plan
                pass
            # These would get the plan's tables and the call's scratch, if either had been freed.
            others = [cupy.full(1 << bits, 7, "uint8") for bits in range(9, 18) for _ in range(8)]
            for array, new in zip(inputs, uploaded(second), strict=True):
                array[...] = new
            graph.launch()
            second.judge(list(map(phi.to_numpy, results)))
            assert bits(results) == bits(second.run("cuda"))
            assert all((other == 7).all() for other in others)


def test_a_check_of_indices_is_refused_in_a_capture(cupy):
    x, index = cupy.zeros(4), cupy.asarray(np.array([[1]]))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(phi.InvalidArgumentError, match="pass check_indices=False"):
            phi.gather_nd(x, index)
        stream.end_capture()
