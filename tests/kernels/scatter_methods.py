"""Limits so low that small scatters take the methods of large ones, on every device."""

import contextlib
from unittest import mock

import phi
from phi.kernels.gpu.runtime.device import Room

CPU, GPU = "phi.kernels.cpu.scatter", "phi.kernels.gpu.scatter"
SMALL_TILES = {
    "phi.kernels.gpu.runtime.cuda.CUDA.room": lambda array: Room(1024, 32),
    "phi.kernels.gpu.runtime.opencl.OPENCL.room": lambda array: Room(1024, 32),
}
METHODS = {
    "as chosen": {},
    # Slabs, each of several rounds and tiles.
    "split": {
        **SMALL_TILES,
        f"{GPU}.tiling.LIST_TERMS": 300,
        f"{CPU}.method.SLAB_BYTES": 64,
    },
    # Lists, of which some are hot; buckets, of several chunks and pages.
    "grouped": {
        **SMALL_TILES,
        **{f"{GPU}.tiling.{name}": 0 for name in ("FEW_TERMS", "SCANS", "LAYERED_SCANS")},
        f"{GPU}.tiling.LIST_TERMS": 40,
        f"{GPU}.tiling.SLAB_BYTES": 1024,
        f"{GPU}.tiles.SECTION_TERMS": 24,
        f"{GPU}.tiles.LEAST_SECTION": 8,
        f"{CPU}.method.DIRECT_BYTES": 0,
        f"{CPU}.method.BUCKET_BYTES": 256,
        f"{CPU}.walk.CHUNK_ENTRIES": 50,
        f"{CPU}.walk.PAGE_RECORDS": 3,
    },
    "sorted": {
        f"{GPU}.tiling.MOST_ENTRIES": 0,
        f"{CPU}.method.uses_table": lambda plan: False,
    },
}


@contextlib.contextmanager
def using(method):
    """No plan that was cached before is used inside, nor the other way round."""
    with phi.registry.scope():
        pass
    with phi.registry.scope(), contextlib.ExitStack() as stack:
        for name, value in METHODS[method].items():
            stack.enter_context(mock.patch(name, value))
        yield
