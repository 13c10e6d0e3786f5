"""Limits so low that small scatters take the methods of large ones, on every device."""

from tests.helpers import patched, with_room

CPU, GPU = "phi.kernels.cpu.scatter", "phi.kernels.gpu.scatter"
SMALL_TILES = with_room(1024)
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
        f"{GPU}.LARGE_TABLE": 0,
        f"{GPU}.MANY_TERMS": 0,
        f"{CPU}.method.uses_table": lambda plan: False,
    },
}


def using(method):
    return patched(METHODS[method])
