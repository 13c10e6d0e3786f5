import dataclasses
import inspect

import numpy as np
import pytest

import phi
from phi import registry
from phi.registry import ArraySpec, Device, Plan, register_device, register_kernel, register_op

pytestmark = pytest.mark.usefixtures("scope")

X = np.arange(16, dtype="float32").reshape(1, 1, 4, 4)


def filling(value):
    return lambda plan, dtype: lambda *arrays: arrays[-1].fill(value)


def test_every_op_has_its_dtypes_on_every_device():
    floats = {"float16", "bfloat16", "float32", "float64"}
    integers = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
    more = {"scatter_nd_add": integers, "index_add": integers}
    indexing = "scatter_nd", "gather_nd", "index_select", "take_along_axis", "put_along_axis"
    pools = [op for op in registry.list_ops() if "pool" in op and "grad" not in op]
    for op in (
        *indexing,
        "nearest_interp",
        "grid_sample",
        "pad",
        "resize_nd",
        "downsample_nd",
        *pools,
    ):
        more[op] = integers | {"bool"}
    assert {"pool1d", "pool3d_grad", "max_pool2d_with_index_grad"} <= set(registry.list_ops())
    assert {(k.op, k.device, k.dtype) for k in registry.list_kernels()} == {
        (op, device, dtype)
        for op in registry.list_ops()
        for device in ("cpu", "cuda", "opencl")
        for dtype in floats | more.get(op, set())
    }


def test_kernels_are_filtered_and_know_their_source():
    (kernel,) = registry.list_kernels("pool2d", "cpu", np.float32)
    assert kernel is registry.get_kernel("pool2d", "cpu", np.dtype("float32"))
    assert kernel is registry.get_kernel(("pool2d", "cpu", "float32"))
    path, line = kernel.source.rsplit(":", 1)
    with open(path) as file:
        assert "register_kernel" in file.readlines()[int(line) - 1]
    assert not registry.has_kernel("pool2d", "cpu", "complex64")


def test_a_second_registration_names_the_first_and_adds_nothing():
    line = inspect.currentframe().f_lineno + 1
    register_kernel("pool2d", "xpu", "float32")(filling(1))
    with pytest.raises(phi.AlreadyExistsError, match=f"test_table.py:{line}; pass override=True"):
        register_kernel(["pool1d", "pool2d"], "xpu", ["float32"])(filling(2))
    assert not registry.has_kernel("pool1d", "xpu", "float32")
    with pytest.raises(phi.AlreadyExistsError, match="'pool2d' is already registered"):
        register_op("pool2d")(lambda x, /: None)
    with pytest.raises(phi.AlreadyExistsError, match="'cpu' is already registered"):
        register_device("cpu", Xpu())


def test_a_change_reaches_the_next_call_and_a_scope_undoes_it():
    before = phi.pool2d(X, 2)
    with pytest.raises(KeyError), registry.scope():  # noqa: PT012
        register_kernel("pool2d", "cpu", "float32", override=True)(filling(7))
        assert (phi.pool2d(X, 2) == 7).all()
        raise KeyError
    np.testing.assert_array_equal(phi.pool2d(X, 2), before)


def test_a_kernel_is_built_once_for_a_plan():
    plans = []

    @register_kernel("pool2d", "cpu", "float32", override=True)
    def build(plan, dtype):
        plans.append((plan.kernel_size, dtype))
        return lambda x, y: None

    for size in (2, 2, 3, 2):
        phi.pool2d(X.copy(), size)
    assert plans == [((2, 2), "float32"), ((3, 3), "float32")]


class XpuArray:
    def __init__(self, data):
        self.data, self.shape, self.dtype = data, data.shape, data.dtype


class Xpu(Device):
    def owns(self, array):
        return isinstance(array, XpuArray)

    def empty(self, spec, like):
        return XpuArray(np.empty(spec.shape, spec.dtype))

    def from_numpy(self, array):
        return XpuArray(array.copy())

    def to_numpy(self, array):
        return array.data


def test_a_new_device_with_declared_limits():
    register_device("xpu", Xpu())

    def no_dilation(plan):
        return "no dilation" if max(plan.dilations) > 1 else None

    @register_kernel("pool2d", "xpu", ["float16", "float32"], limits=no_dilation)
    def build(plan, dtype):
        return lambda x, y: y.data.fill(3)

    x = phi.to_device(X, "xpu")
    y = phi.pool2d(x, 2)
    assert phi.device_of(y) == "xpu"
    np.testing.assert_array_equal(phi.to_numpy(y), np.full((1, 1, 2, 2), 3))
    with pytest.raises(phi.UnimplementedError, match=r"xpu .* no dilation.*: cpu, cuda, opencl$"):
        phi.pool2d(x, 2, dilations=2)
    with pytest.raises(phi.NotFoundError, match=r"float64 on xpu.*xpu: float16, float32"):
        phi.pool2d(phi.to_device(X.astype("float64"), "xpu"), 2)
    with pytest.raises(phi.InvalidArgumentError, match="x is on xpu but dy is on cpu"):
        phi.pool2d_grad(x, None, X[..., :2, :2], 2)


def test_a_new_op_with_a_gradient():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Scaling(Plan):
        factor: float

    @register_op("scale", grad="scale_grad")
    def scale(x, /, factor=2.0):
        return Scaling(outputs=(x,), factor=factor)

    @register_op("scale_grad", outputs=["dx"])
    def scale_grad(dy, /, factor=2.0):
        return Scaling(outputs=(ArraySpec(dy.shape, dy.dtype),), factor=factor)

    @register_kernel(["scale", "scale_grad"], "cpu", "float32")
    def build(plan, dtype):
        return lambda source, target: np.multiply(source, plan.factor, out=target)

    y, pullback = phi.vjp("scale", X, 3.0)
    np.testing.assert_array_equal(y, 3 * X)
    np.testing.assert_array_equal(pullback(y), 9 * X)
    with pytest.raises(phi.InvalidArgumentError, match="scale: x must be an array, got None"):
        phi.call("scale", None)


def test_malformed_registrations_are_refused():
    with pytest.raises(phi.InvalidArgumentError, match="the planner has no inputs"):
        register_op("scale")(lambda x: None)
    with pytest.raises(phi.InvalidArgumentError, match="must be an instance of Device"):
        register_device("xpu", Xpu)


@pytest.mark.parametrize(
    ("error", "built_in"),
    [
        (phi.InvalidArgumentError, ValueError),
        (phi.OutOfRangeError, IndexError),
        (phi.NotFoundError, RuntimeError),
        (phi.UnimplementedError, NotImplementedError),
        (phi.AlreadyExistsError, RuntimeError),
        (phi.UnavailableError, RuntimeError),
    ],
)
def test_errors_are_also_built_in_ones(error, built_in):
    assert issubclass(error, phi.PhiError)
    assert issubclass(error, built_in)
