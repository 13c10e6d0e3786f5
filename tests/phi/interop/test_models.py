"""Tiny forms of real models, each with its own loss: under `enable()`, and fused."""

import copy
import doctest
import faulthandler
import pickle

import pytest

import phi

ATTENTIVE = {"Deformable DETR": 3, "RT-DETR": 2, "RT-DETRv2": 2, "D-FINE": 2, "Mask2Former": 1}
OWN = ["3-D U-Net", "registration", "image generator", "vocoder"]
OWN += ["graph, mean", "graph, max", "graph, attention"]
MODELS = [*ATTENTIVE, *OWN, "DINOv2 at 280", "UperNet", "SegFormer", "DPT"]
WITH_TORCHVISION = ["ResNet-50", "Inception v3", "Mask R-CNN"]  # which does not install everywhere


@pytest.fixture
def make(need, torch, monkeypatch):
    from benchmarks.models import JOBS, make_job

    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    assert set(JOBS) == {*MODELS, *WITH_TORCHVISION}

    def make(name, place="cpu"):
        need(JOBS[name][1])
        return make_job(name, place, tiny=True)

    # So that two runs differ by what phi serves, and not by how cuDNN rounds.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield make


def outcome(torch, job, autocast=False):
    """The loss, and then all gradients."""
    torch.manual_seed(1)
    return torch.cat([job.step(autocast).float()[None], job.gradients()])


def judge_of(torch, job, autocast):
    """A function that asserts that an outcome is stock PyTorch's in float32, but for rounding.

    The tolerance is how far PyTorch's own outcome moves in half precision, or when the last bits of
    the weights change. In half precision a detector picks other queries, so only its loss is a
    sharp test.
    """
    right, nudged = outcome(torch, copy.deepcopy(job)), copy.deepcopy(job)
    for weights in nudged.model.parameters():
        weights.data *= 1 + 2**-22 * torch.randn_like(weights)

    def distances(found):
        return torch.stack(
            [(found - right)[at].norm() / right[at].norm() for at in (0, slice(1, None))]
        )

    bounds = (1e-2 if autocast else 1e-3) + 3 * distances(outcome(torch, nudged, autocast))

    def judge(found):
        assert (distances(found) < bounds).all()

    return judge


def train(torch, bridge, job, autocast, **compiling):
    """Take a step twice from the same weights, in deterministic mode.

    A compiled step is taken once more before that. Where one function meets several shapes, Dynamo
    begins with a graph for the first shape, and later uses one for all, which may round otherwise.
    """
    judge, weights = judge_of(torch, job, autocast), copy.deepcopy(job.model.state_dict())
    running, found = job.compiled(**compiling) if compiling else job, []
    bridge.enable()
    torch.use_deterministic_algorithms(True)
    for _ in range(3 if compiling else 2):
        job.model.load_state_dict(weights)
        found.append(outcome(torch, running, autocast))
    assert torch.equal(*found[-2:])
    for each in found[:-1]:
        judge(each)
    assert bridge.report().served
    assert {reason.partition(": ")[2] for reason in bridge.report().passed_on} <= {
        "an empty tensor"
    }


@pytest.mark.slice(1)
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("name", MODELS + WITH_TORCHVISION)
def test_a_model_trains_to_the_same_bits(name, autocast, place, make, torch, bridge):
    train(torch, bridge, make(name, place), autocast)


@pytest.mark.by_turns
@pytest.mark.slice(1)
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("name", MODELS + WITH_TORCHVISION)
def test_a_compiled_model_too(name, autocast, place, make, torch, bridge, pytestconfig):
    """On the CPU, Inductor's C++ takes minutes for one model, so it is left to --exhaustive.

    So are the detectors, since even tracing one can take over a minute.
    """
    import torch._inductor.config

    faulthandler.cancel_dump_traceback_later()  # a long compile is no hang
    is_whole = place == "cuda" or pytestconfig.option.exhaustive
    if not is_whole and name in (*ATTENTIVE, "Mask R-CNN"):
        pytest.skip("a compiled detector needs a GPU or --exhaustive")
    (counts := torch._dynamo.utils.counters["stats"]).clear()
    with torch._inductor.config.patch(fallback_random=True):  # so that dropout is that of eager
        backend = "inductor" if is_whole else "aot_eager_decomp_partition"
        train(torch, bridge, make(name, place), autocast, backend=backend)
    assert counts["unique_graphs"]


@pytest.mark.by_turns
@pytest.mark.slice(1)
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("name", ATTENTIVE)
def test_a_fused_model_agrees(name, autocast, place, make, torch, bridge):
    from phi.interop.transformers import fuse

    job, other = make(name, place), make(name, place)
    names = repr(job.model), list(job.model.state_dict())
    assert (fuse(job.model), fuse(job.model)) == (ATTENTIVE[name], 0)
    assert (repr(job.model), list(job.model.state_dict())) == names
    job = job._replace(model=pickle.loads(pickle.dumps(copy.deepcopy(job.model))))
    judge, counts = judge_of(torch, other, autocast), []
    bridge.enable()
    for each in (other, job):
        bridge.report().served.clear()
        judge(outcome(torch, each, autocast))
        counts.append(bridge.report().served["grid_sampler_2d"])
    levels = 4 if name == "Deformable DETR" else 3
    assert counts[0] - counts[1] == levels * ATTENTIVE[name]


@pytest.mark.by_turns
@pytest.mark.slice(1)
@pytest.mark.parametrize("name", ATTENTIVE)
def test_a_fused_model_compiles(name, make, torch):
    from phi.interop.transformers import fuse

    job, operators = make(name), []

    def backend(graph, examples):
        operators.extend(str(node.target) for node in graph.graph.nodes)
        return graph

    fuse(model := job.model.eval())
    with torch.no_grad():
        ways = model, torch.compile(model, backend=backend)
        torch.testing.assert_close(*(way(job.inputs["pixel_values"])[0] for way in ways))
    assert "phi.deformable_attention.default" in operators


def test_what_cannot_be_fused_is_refused(make, torch):
    from phi.interop.transformers import fuse

    discrete, hooked = make("RT-DETRv2").model, make("Mask2Former").model
    for module in discrete.modules():
        module.method = "discrete"
    for module in hooked.modules():
        module.forward = module.forward
    for model, message in (
        ("detr", "must be a torch.nn.Module, got a str"),
        (torch.nn.Linear(2, 2), "attention of Linear is not there"),
        (discrete, "decoder_method='discrete'"),
        (hooked, "call fuse before that"),
    ):
        with pytest.raises(phi.InvalidArgumentError, match=message):
            fuse(model)


@pytest.mark.usefixtures("torch")
def test_docstring_example(need):
    need("transformers")
    import phi.interop.transformers

    assert doctest.testmod(phi.interop.transformers) == (0, 3)
