import pytest


@pytest.fixture
def torch(need):
    return need("torch")


@pytest.fixture
def bridge(torch):
    import phi.interop.torch

    for counter in phi.interop.torch.report():
        counter.clear()
    yield phi.interop.torch
    phi.interop.torch.disable()
    torch.use_deterministic_algorithms(False)


@pytest.fixture(params=["cpu", "cuda"])
def place(request, need):
    """A device of PyTorch's."""
    return need(request.param)
