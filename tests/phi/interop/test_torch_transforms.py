"""`call` under torch.func, torch.compile and torch.export, judged by PyTorch's own operators."""

import pytest

import phi

pytestmark = pytest.mark.filterwarnings("ignore:There is a performance drop")  # vmap takes a loop


def functions(torch, bridge):
    """The same map by phi's ops and by PyTorch's. Its squares give it a second derivative."""
    functional, rows = torch.nn.functional, torch.tensor([1, 1, 0])

    def ours(x):
        y, _ = bridge.call("max_pool1d_with_index", x.square(), 2)
        y = bridge.call("linear_interp", y.square(), scale_factor=2.0)
        y = bridge.call("pad", bridge.call("index_select", y, rows, 2), 1, value=3)
        return bridge.call("pool1d", y, 2, pooling_type="avg").square()

    def theirs(x):
        y = functional.max_pool1d(x.square(), 2)
        y = functional.interpolate(y.square(), scale_factor=2.0, mode="linear")
        return functional.avg_pool1d(functional.pad(y[..., rows], (1, 1), value=3), 2).square()

    return ours, theirs


def transforms(torch):
    func, duals = torch.func, torch.autograd.forward_ad

    def total(f):
        return lambda x: f(x).sum()

    def along(f):
        return lambda x: func.jvp(f, (x,), (x.cos(),))[1]

    def by_duals(f):
        def tangent(x):
            with duals.dual_level():
                return duals.unpack_dual(f(duals.make_dual(x, x.cos()))).tangent

        return tangent

    return {
        "jvp": along,
        "dual tensors": by_duals,
        "jvp of jvp": lambda f: along(along(f)),
        "grad": lambda f: func.grad(total(f)),
        "grad of grad": lambda f: func.grad(total(func.grad(total(f)))),
        "grad of jvp": lambda f: func.grad(total(along(f))),
        "hessian": lambda f: func.hessian(total(f)),
        "vmap": lambda f: lambda x: func.vmap(f, 3)(torch.stack([x, x.cos()], 3)),
        "vmap of grad": lambda f: lambda x: func.vmap(func.grad(total(f)))(torch.stack([x, -x])),
    }


NAMES = ["jvp", "dual tensors", "jvp of jvp", "grad", "grad of grad", "grad of jvp", "hessian"]
NAMES += ["vmap", "vmap of grad"]


def signal(torch, length=6):
    return torch.randn(1, 2, length, dtype=torch.float64, generator=torch.manual_seed(0))


@pytest.mark.parametrize("name", NAMES)
def test_a_transform_is_right(name, torch, bridge):
    ours, theirs = map(transforms(torch)[name], functions(torch, bridge))
    assert theirs(signal(torch)).abs().max() > 0.01
    torch.testing.assert_close(ours(signal(torch)), theirs(signal(torch)))


@pytest.mark.slice(2)
@pytest.mark.parametrize("name", NAMES)
def test_a_compiled_transform_is_right(name, torch, bridge):
    ours, theirs = map(transforms(torch)[name], functions(torch, bridge))
    compiled = torch.compile(ours, backend="aot_eager")
    torch.testing.assert_close(compiled(signal(torch)), theirs(signal(torch)))


@pytest.mark.parametrize("compiled", [False, True])
def test_forward_mode_is_refused_where_an_op_is_not_linear(compiled, torch, bridge):
    x = signal(torch)
    for function in (
        lambda x: bridge.call("pool1d", x, 2, pooling_type="lp"),
        lambda x: bridge.call("grid_sample", x[None], x.mT[None]),
        lambda x: bridge.call("pool1d_grad", x, None, x[..., :3], 2, pooling_type="lp"),
    ):

        def tangent(x, function=function):
            return torch.func.jvp(function, (x,), (x,))[1]

        with pytest.raises(RuntimeError, match=r"forward.mode") as refusal:
            (torch.compile(tangent, backend="aot_eager") if compiled else tangent)(x)
        assert compiled or refusal.type is phi.UnimplementedError


def test_a_scale_may_be_a_symbol(torch, bridge):
    def resized(x, scale):
        by_size = bridge.call("linear_interp", x, scale_factor=12 / x.shape[2])
        return by_size, bridge.call("linear_interp", x, scale_factor=scale)

    compiled = torch.compile(resized, backend="aot_eager", fullgraph=True, dynamic=True)
    for length, scale in ((6, 2.0), (4, 2.0), (6, 0.5)):
        x = signal(torch, length)
        torch.testing.assert_close(compiled(x, scale), resized(x, scale))


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict, torch, bridge, tmp_path):
    ours, theirs = functions(torch, bridge)

    class Model(torch.nn.Module):
        def forward(self, x):
            return ours(x)

    sizes = {"x": {2: torch.export.Dim.DYNAMIC}}
    program = torch.export.export(Model(), (signal(torch, 8),), dynamic_shapes=sizes, strict=strict)
    torch.export.save(program.run_decompositions(), tmp_path / "model.pt2")
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    torch.testing.assert_close(loaded(signal(torch, 12)), theirs(signal(torch, 12)))
