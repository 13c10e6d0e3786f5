import pytest


@pytest.fixture
def torch(need):
    torch = need("torch")
    torch.set_num_threads(1)  # idle ones spin, and starve the other test processes
    return torch


@pytest.fixture
def bridge(torch):
    import phi.interop.torch

    for counter in phi.interop.torch.report():
        counter.clear()
    yield phi.interop.torch
    phi.interop.torch.disable()
    torch.use_deterministic_algorithms(False)
    torch.compiler.reset()


@pytest.fixture(params=["cpu", "cuda"])
def place(request, need):
    """A device of PyTorch's."""
    return need(request.param)
