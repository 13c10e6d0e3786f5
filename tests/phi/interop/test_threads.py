import phi
from phi.kernels.cpu.runtime import limits, threads


def test_the_bridge_follows_pytorchs_thread_count(need, monkeypatch):
    torch = need("torch")
    need("phi.interop.torch")
    monkeypatch.delenv("PHI_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_thread_count", None)
    monkeypatch.setattr(limits, "_openmp_count", 1)  # as under torchrun
    monkeypatch.setattr(limits, "_usable_cores", lambda: 16)
    monkeypatch.setattr(limits, "_quota", lambda: None)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert phi.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
