"""phi's ops on tensors."""

import doctest

import numpy as np
import pytest

import phi
import phi.testing
from phi.registry import Plan, get_kernel, register_kernel, register_op
from phi.testing.pool.cases import avg, window
from tests.helpers import bits, random

IMAGE, TABLE, ROWS = (1, 1, 4, 4), (4,), [[1], [1], [-1]]
# An op, its inputs (a shape is random data, and a list is an index), and its attributes.
CALLS = {
    "max": ("pool2d", [IMAGE], {"kernel_size": 2}),
    "avg": ("pool2d", [IMAGE], {"kernel_size": 2, "pooling_type": "AVG"}),
    "mask": ("max_pool2d_with_index", [IMAGE], {"kernel_size": (2, 2)}),
    "unpool": ("unpool1d", [(1, 1, 3), [[[1, 1, 4]]]], {"kernel_size": 2}),
    "bilinear": ("bilinear_interp", [IMAGE], {"scale_factor": 2.0}),
    "gather": ("gather_nd", [TABLE, ROWS], {}),
    "add": ("scatter_nd_add", [TABLE, ROWS, (3,)], {}),
    **{r: ("scatter_nd", [TABLE, ROWS, (3,)], {"reduce": r}) for r in ("assign", "mean", "min")},
    "same": ("pool2d", [(1, 2, 5, 4)], window(3, 2, padding_algorithm="SAME")),
    "empty windows": ("pool1d", [(1, 2, 6)], avg(2, 3, ceil_mode=True, paddle_sizes=True)),
    "adaptive": ("pool3d", [(1, 1, 3, 4, 5)], {"kernel_size": 2, "adaptive": True}),
    "padding": ("max_pool1d_with_index", [(1, 2, 3)], {"kernel_size": 2, "paddings": 2}),
    "nearest": ("nearest_interp", [(1, 2, 3, 4)], {"size": [5, 3]}),
    "bicubic": ("bicubic_interp", [(1, 1, 6, 4)], {"size": 3, "antialias": True}),
    "batched": ("gather_nd", [(3, 2), ROWS], {"batch_dims": 1}),
}  # fmt: skip


def tensors(torch, inputs, place):
    return [
        torch.tensor(random(*given, dtype="float64", seed=seed), device=place, requires_grad=True)
        if isinstance(given, tuple)
        else torch.tensor(given, device=place)
        for seed, given in enumerate(inputs)
    ]


def host(result):
    return tuple(
        t.detach().cpu().numpy() for t in (result if isinstance(result, tuple) else [result])
    )


@pytest.mark.slice(3)
@pytest.mark.parametrize("example", CALLS.values(), ids=CALLS)
def test_values_and_two_derivatives(example, place, torch, bridge):
    op, inputs, attributes = example
    inputs = tensors(torch, inputs, place)

    def function(*given):
        return bridge.call(op, *given, **attributes)

    arrays = [phi.to_device(array, place) for array in host(tuple(inputs))]
    assert bits(host(function(*inputs))) == bits(phi.call(op, *arrays, **attributes))

    def finite(*given):  # an empty window's -inf has no finite difference
        result = function(*given)
        return (result[0] if isinstance(result, tuple) else result).clamp(min=-99)

    assert torch.autograd.gradcheck(finite, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(finite, inputs)


@pytest.mark.slice(2)
@pytest.mark.parametrize("example", CALLS.values(), ids=CALLS)
def test_opcheck(example, place, torch, bridge):
    from phi.interop.torch.packing import pack

    op, inputs, attributes = example
    arguments = (*tensors(torch, inputs, place), *pack(attributes))
    assert set(torch.library.opcheck(getattr(torch.ops.phi, op), arguments).values()) == {"SUCCESS"}


@pytest.mark.slice(1)
@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("pool2d", [IMAGE], {"kernel_size": 2, "pooling_type": "lp"}),
        ("scatter_nd", [TABLE, ROWS, (3,)], {"reduce": "mul"}),
    ],
)
def test_lp_and_mul_have_one_derivative(op, inputs, attributes, torch, bridge):
    inputs = tensors(torch, inputs, "cpu")
    assert torch.autograd.gradcheck(lambda *given: bridge.call(op, *given, **attributes), inputs)
    y = bridge.call(op, *inputs, **attributes)
    (dx,) = torch.autograd.grad(y.square().sum(), inputs[0], create_graph=True)
    with pytest.raises(phi.UnimplementedError, match="has no second derivative"):
        dx.sum().backward()


def pipeline(bridge):
    def function(x):
        y, mask = bridge.call("max_pool2d_with_index", x.sin(), 2)
        y = bridge.call("unpool2d", y, mask, 2, output_size=x.shape[2:], check_indices=False)
        y = bridge.call("bilinear_interp", y, scale_factor=2.0)
        y = bridge.call("pool2d", y, 2, pooling_type="avg", ceil_mode=True)
        return bridge.call("bilinear_interp", y, size=(2 * x.shape[2], 2 * x.shape[3])).square()

    return function


def with_gradient(torch, function, x):
    y = function(x)
    return y, torch.autograd.grad(y.sum(), x)[0]


def test_one_compiled_graph_serves_many_sizes(place, torch, bridge):
    from torch._dynamo.testing import CompileCounterWithBackend

    counter = CompileCounterWithBackend("inductor" if place == "cuda" else "aot_eager")
    compiled = torch.compile(pipeline(bridge), backend=counter, fullgraph=True, dynamic=True)
    for shape in ((1, 1, 4, 8), (1, 1, 8, 12), (1, 1, 12, 20)):
        (x,) = tensors(torch, [shape], place)
        eager = with_gradient(torch, pipeline(bridge), x)
        torch.testing.assert_close(with_gradient(torch, compiled, x), eager)
    assert counter.frame_count == 1


def test_checkpointing(place, torch, bridge):
    from torch.utils.checkpoint import checkpoint

    (x,) = tensors(torch, [IMAGE], place)
    again = with_gradient(torch, lambda x: checkpoint(pipeline(bridge), x, use_reentrant=False), x)
    torch.testing.assert_close(again, with_gradient(torch, pipeline(bridge), x), rtol=0, atol=0)


def test_autocast_meets_in_the_wider_type(place, torch, bridge):
    x, index = torch.zeros(4, device=place), torch.tensor(ROWS, device=place)
    updates = torch.ones(3, dtype=torch.bfloat16, device=place, requires_grad=True)
    with torch.autocast(place, torch.bfloat16):
        y = bridge.call("scatter_nd_add", x, index, updates)
        assert bridge.call("gather_nd", updates, index).dtype == torch.bfloat16
    y.sum().backward()
    assert (y.dtype, y.tolist(), updates.grad.tolist()) == (torch.float32, [0, 2, 0, 1], [1] * 3)


def test_layouts_and_storage(place, torch, bridge):
    x = torch.randn(2, 8, 4, 4, dtype=torch.float64, device=place)
    expected = torch.nn.functional.max_pool2d(x, 2)
    y = bridge.call("pool2d", x.contiguous(memory_format=torch.channels_last), 2)
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(y, expected)
    assert torch.equal(bridge.call("pool2d", x[:, 1:2].expand(2, 3, 4, 4), 2)[:, 2], expected[:, 1])
    assert torch.equal(bridge.call("pool2d", torch._neg_view(-x), 2), expected)
    assert bridge.call("pool2d", x[:0], 2).shape == (0, 8, 2, 2)
    assert bridge.call("pool2d", x.to("meta"), 3, 1).shape == (2, 8, 2, 2)
    assert x.untyped_storage().resizable()


def test_only_what_the_gradient_reads_is_kept(torch, bridge):
    (x,), kept = tensors(torch, [IMAGE], "cpu"), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.dtype), lambda t: t):
        pipeline(bridge)(x)
    assert kept == [torch.float64, torch.int32, torch.int32, torch.float64]  # sin, masks, square


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("compiled", [False, True])
def test_only_the_gradients_that_autograd_needs_are_made(compiled, torch, bridge):
    build, plans = get_kernel("scatter_nd_grad", "cpu", "float64").build, []
    register = register_kernel("scatter_nd_grad", "cpu", "float64", override=True)
    register(lambda plan, dtype: plans.append(plan) or build(plan, dtype))
    x, index, updates = tensors(torch, [TABLE, ROWS, (3,)], "cpu")

    def function(updates):
        return bridge.call("scatter_nd", x.detach(), index, updates, "mean").square()

    if compiled:
        function = torch.compile(function, backend="aot_eager", fullgraph=True)
    assert torch.autograd.gradcheck(function, updates, check_undefined_grad=False)
    assert compiled or torch.autograd.gradgradcheck(function, updates)
    assert {plan.unwanted for plan in plans} == {(0,)}
    dx, dupdates = bridge.call("scatter_nd_grad", x, index, updates, x, "mean", wanted={"dx"})
    assert (dx.shape, dupdates) == (x.shape, None)


def test_bad_calls(torch, bridge):
    x, index = torch.zeros(IMAGE), torch.tensor([[1]])
    bridge.call("pool2d", x.double(), kernel_size=2)
    for error, message, op, inputs, attributes in (
        (phi.NotFoundError, "Did you mean pool2d", "pool2", [x], {}),
        (ValueError, "pool2d: kernel_size must be an int", "pool2d", [x.double(), 2.0], {}),
        (ValueError, "x must be a tensor, got a ndarray", "pool2d", [x.numpy(), 2], {}),
        (ValueError, "multiple values for argument 'strides'", "pool2d", [x, 2, 2], {"strides": 2}),
        (ValueError, "the inputs are x, index", "gather_nd", [x], {}),
        (ValueError, "kernel_size must be made of numbers", "pool2d", [x, object()], {}),
        (phi.NotFoundError, "no kernel for complex64", "pool2d", [x.cfloat(), 2], {}),
        (IndexError, r"gather_nd: index\[0, 0\] is 1", "gather_nd", [x, index], {}),
    ):  # fmt: skip
        with pytest.raises(error, match=message):
            bridge.call(op, *inputs, **attributes)
    with pytest.raises(phi.InvalidArgumentError, match=r"use phi\.interop\.torch\.call"):
        phi.pool2d(x, 2)


@pytest.mark.usefixtures("scope")
def test_an_op_added_later(torch, bridge):
    register_op("triple")(lambda x, other, /: Plan(outputs=(x,)))
    register_op("triple", grad="triple_grad", override=True)(lambda x, /: Plan(outputs=(x,)))
    register_op("triple_grad", outputs=["dx"])(lambda dy, /: Plan(outputs=(dy,)))
    register = register_kernel(["triple", "triple_grad"], "cpu", "float64")
    register(lambda plan, dtype: lambda source, target: np.multiply(source, 3, out=target))
    compiled = torch.compile(
        lambda x: bridge.call("triple", x), backend="aot_eager", fullgraph=True
    )
    (x,) = tensors(torch, [TABLE], "cpu")
    torch.testing.assert_close(with_gradient(torch, compiled, x), (3 * x, torch.full_like(x, 3)))
    (dx,) = torch.autograd.grad(bridge.call("triple", x).square().sum(), x, create_graph=True)
    with pytest.raises(phi.UnimplementedError, match="triple: this op has no second derivative"):
        dx.sum().backward()


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("ufunc", [np.add, np.multiply])
def test_a_linear_op_with_an_input_that_has_no_gradient(ufunc, torch, bridge):
    register_op("mix", grad="mix_grad", linear=True)(lambda x, b, /: Plan(outputs=(x,)))
    register_op("mix_grad", outputs=["dx"])(lambda b, dy, /: Plan(outputs=(dy,)))
    register_kernel("mix", "cpu", "float64")(lambda *_: ufunc)
    register = register_kernel("mix_grad", "cpu", "float64")
    register(lambda *_: lambda b, dy, dx: np.multiply(dy, 1 if ufunc is np.add else b, dx))
    x, b = tensors(torch, [TABLE, TABLE], "cpu")
    assert torch.autograd.gradgradcheck(lambda x: bridge.call("mix", x, b.detach()).square(), x)
    case = phi.testing.Case("", "mix", host((x, b)), {})
    assert phi.testing.check("mix_grad", "cpu", "float64", cases=[case]).status == "passed"


@pytest.mark.usefixtures("scope")
def test_a_misnamed_gradient_is_not_taken_for_zero(torch, bridge):
    register_op("same", grad="same_grad")(lambda x, /: Plan(outputs=(x,)))
    register_op("same_grad")(lambda dy, /: Plan(outputs=(dy,)))
    register_kernel(["same", "same_grad"], "cpu", "float64")(lambda *_: np.positive)
    (x,) = tensors(torch, [TABLE], "cpu")
    with pytest.raises(phi.NotFoundError, match="same_grad: y must be named for the array"):
        (bridge.call("same", x) + x).sum().backward()


def test_docstring_example(bridge):
    test = doctest.DocTestParser().get_doctest(bridge.call.__doc__, {}, "call", None, None)
    assert doctest.DocTestRunner().run(test) == (0, 4)


def busy_work(torch, bridge):
    """A step that uses both `call` and `enable()`, with kernels that need tables and scratch."""
    index = torch.randint(64, (5000, 1), device="cuda")

    def function(x):
        y = torch.nn.functional.interpolate(pipeline(bridge)(x), size=50, mode="bicubic")
        rows = bridge.call("gather_nd", y.view(64, -1), index, check_indices=False)
        return torch.nn.functional.max_pool1d(rows, 3)

    bridge.enable()
    return lambda x: with_gradient(torch, function, x)


def test_a_side_stream_has_no_race(need, torch, bridge):
    need("cuda")
    function, data = busy_work(torch, bridge), torch.randn(8, 8, 64, 64, device="cuda")
    expected = function(data.clone().requires_grad_())
    own_pool = need("cupy").get_default_memory_pool()
    held = own_pool.total_bytes()
    torch.cuda.synchronize()
    for stream in [torch.cuda.Stream() for _ in range(5)]:
        with torch.cuda.stream(stream):
            x = torch.zeros_like(data)
            torch.cuda._sleep(200_000_000)  # a kernel on any other stream would still see zeros
            found = function(x.copy_(data).requires_grad_())
            assert not stream.query()
        stream.synchronize()
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert own_pool.total_bytes() == held


def test_a_cuda_graph(need, torch, bridge):
    need("cuda")
    function, graph = busy_work(torch, bridge), torch.cuda.CUDAGraph()
    x = torch.randn(8, 8, 64, 64, device="cuda")
    function(x.clone().requires_grad_())
    with torch.cuda.graph(graph):
        captured = function(x.clone().requires_grad_())
    with phi.registry.scope():  # which empties every cache
        pass
    for _ in range(2):
        expected = function(x.normal_().clone().requires_grad_())
        graph.replay()
        torch.testing.assert_close(captured, expected, rtol=0, atol=0)
