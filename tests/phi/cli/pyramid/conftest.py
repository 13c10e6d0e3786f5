import pytest


@pytest.fixture(autouse=True)
def zarr(need):
    for package in ("dask", "nibabel", "ome_zarr_models"):
        need(package)
    return need("zarr")


@pytest.fixture
def small_blocks(monkeypatch):
    """Shrink the limits, so that a small volume has many tasks and a plane is a large read."""
    from phi.pyramid import blocks

    for name, size in {"CHUNK": 4096, "PIECE": 4096, "BLOCK": 8192, "HELD": 12288}.items():
        monkeypatch.setattr(blocks, f"{name}_BYTES", size)
