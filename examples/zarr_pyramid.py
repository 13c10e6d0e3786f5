"""Build an image pyramid from a Zarr volume of any size, a few chunks at a time.

Each level halves the one before it along the last three axes. Levels go into a new Zarr group,
under the names 1, 2 and so on. Needs the extra `volumes`.
"""

import argparse
import contextlib
from typing import Any

import dask.array as da
import zarr
from dask.diagnostics.progress import ProgressBar
from distributed import Client, LocalCluster, progress

import phi.interop.dask


def build_pyramid(source: str, target: str, levels: int, method: str, client: Any) -> None:
    if isinstance(zarr.open(source, mode="r"), zarr.Group):
        raise SystemExit(f"{source} is a group; name an array in it, such as {source}/0")
    level = da.from_zarr(source)
    factors, chunks = [1] * (level.ndim - 3) + [2] * min(level.ndim, 3), level.chunksize
    for number in range(1, levels + 1):
        small = phi.interop.dask.downsample(level, factors, method).rechunk(chunks)
        group = zarr.open_group(target, mode="w-" if number == 1 else "r+")  # never over an old one
        stored = group.create_array(
            str(number), shape=small.shape, dtype=small.dtype, chunks=small.chunksize
        )
        print(f"level {number}: {small.shape}")
        run(small.store(stored, lock=False, compute=False), client)
        level = da.from_zarr(stored)


def run(work: Any, client: Any) -> None:
    """Compute, with the progress bar of whichever scheduler is in use."""
    if client:
        work = client.persist(work)
        progress(work)
    with ProgressBar():
        work.compute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a Zarr array")
    parser.add_argument("target", help="a Zarr group to make")
    parser.add_argument("--levels", type=int, default=3)
    parser.add_argument("--method", choices=["avg", "max"], default="avg")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, help="start a local cluster of so many processes")
    where.add_argument("--scheduler", help="the address of a running dask.distributed cluster")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        cluster = options.scheduler
        if options.workers:
            local = LocalCluster(n_workers=options.workers, dashboard_address="127.0.0.1:0")
            cluster = stack.enter_context(local)
        client = cluster and stack.enter_context(Client(cluster))
        build_pyramid(options.source, options.target, options.levels, options.method, client)


if __name__ == "__main__":
    main()
