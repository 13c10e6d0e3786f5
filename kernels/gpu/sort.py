"""The launches of src/sort.cl.

It stands in for PyOpenCL's RadixSort, in whose scans Oclgrind finds races, and which alone takes
longer than PyTorch's whole deterministic scatter of scalars.
"""

import functools
from typing import Any

from phi.kernels.gpu.device import GpuDevice
from phi.kernels.gpu.launch import Launch

DIGIT_BITS = 8
DIGITS = 1 << DIGIT_BITS  # also the threads of a block
BYTES_PER_THREAD = 64


def radix_sort(device: GpuDevice, keys: Any, bits: int) -> tuple[Any, Any]:
    dtype = f"int{8 * keys.dtype.itemsize}"
    passes, table_size = _passes(keys.size, keys.dtype.itemsize, bits)
    counts = device.scratch(table_size, dtype, keys)
    order, *spare = (device.scratch(keys.size, dtype, keys) for _ in range(3))
    for launches in passes:
        for launch in launches:
            device.run(launch, (keys, order, counts, *spare))
        (keys, order), spare = spare, [keys, order]
    return keys, order


@functools.lru_cache(maxsize=256)
def _passes(count: int, itemsize: int, bits: int) -> tuple[list[list[Launch]], int]:
    at_once = BYTES_PER_THREAD // itemsize
    tiles = -(-count // (DIGITS * at_once))
    passes = [
        [
            Launch.of(
                "sort",
                [],
                {"STAGE": f"STAGE_{stage}", "AT_ONCE": at_once},
                threads=blocks * DIGITS,
                block_size=DIGITS,
                index=f"int{8 * itemsize}",
                sizes=[count, tiles, shift],
            )
            for stage, blocks in (("COUNT", tiles), ("SCAN", DIGITS), ("PLACE", tiles))
        ]
        for shift in range(0, bits, DIGIT_BITS)
    ]
    return passes, DIGITS * (tiles + 1)
