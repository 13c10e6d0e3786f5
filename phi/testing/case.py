"""A case is a call with its right outcome. This checks a device's results against one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import phi
from phi.plans.dtypes import numpy_dtype
from phi.registry import Plan
from phi.registry.lookup import get_op
from phi.resolve import as_tuple, describe_call, plan_call
from phi.testing import reference
from phi.testing.kit import kit_of

Array = NDArray[Any]


class Case(NamedTuple):
    """A call on NumPy arrays. With no `expected`, the reference says what is right."""

    title: str
    op: str
    inputs: tuple[Any, ...]
    attributes: dict[str, Any]
    expected: Any = None

    def run(self, device: str) -> Any:
        """The call's result on a device, left there."""
        inputs = (phi.to_device(a, device) if isinstance(a, np.ndarray) else a for a in self.inputs)
        return phi.call(self.op, *inputs, **self.attributes)

    def plan(self) -> Plan:
        """Validate the call and return its plan. This needs no kernel."""
        op = get_op(self.op)
        return plan_call(op, *describe_call(op, self.inputs, self.attributes)[1:])

    def check(self, device: str) -> None:
        """Raise AssertionError unless the device gives the right result."""
        self.judge([phi.to_numpy(result) for result in as_tuple(self.run(device))])

    def judge(self, results: Sequence[Array]) -> None:
        expected = self.expected
        if expected is None:
            expected = reference.call(self.op, *self.inputs, **self.attributes)
        specs = self.plan().outputs
        for found, right, spec in zip(results, as_tuple(expected), specs, strict=True):
            is_integer = right.dtype.kind in "iub"
            dtype = right.dtype if is_integer else numpy_dtype(spec.dtype)
            np.testing.assert_equal(found.dtype, dtype)
            compare = assert_identical if is_integer or self.selects else assert_close
            try:
                compare(found, right)
            except AssertionError as error:
                raise AssertionError(f"wrong values for {self.title!r}{error}") from None

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype by which its kernel is looked up."""
        return numpy_dtype(self.plan().dtype)

    @property
    def selects(self) -> bool:
        """Whether the result is only picked from the inputs, so that no rounding is allowed."""
        return kit_of(self.op).selects(self.op, self.attributes)


class ErrorCase(NamedTuple):
    """A call that must raise `error`, with `message` in its text."""

    call: Case
    error: type[Exception]
    message: str

    @property
    def is_stray(self) -> bool:
        """Whether the fault is in the data, so that only a kernel can find it."""
        return issubclass(self.error, phi.OutOfRangeError)


def refused(
    op: str,
    inputs: tuple[Any, ...],
    attributes: dict[str, Any],
    message: str,
    error: type[Exception] = phi.InvalidArgumentError,
) -> ErrorCase:
    """A call that must raise `error`, with `message` in its text."""
    return ErrorCase(Case(message, op, inputs, attributes), error, message)


def plane(values: Any, dtype: str = "float32") -> Array:
    """One sample of one channel."""
    return np.array(values, dtype)[None, None]


def window(kernel_size: Any, strides: Any = None, paddings: Any = 0, **more: Any) -> dict[str, Any]:
    return {"kernel_size": kernel_size, "strides": strides, "paddings": paddings, **more}


def channels_last(array: Array) -> Array:
    """The same values, with the channels of one position side by side in memory."""
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


def as_code(case: Case, device: str) -> str:
    """The call as Python that runs by itself."""

    def literal(value: Any) -> str:
        if not isinstance(value, np.ndarray):
            return repr(value)
        order = sorted(range(value.ndim), key=lambda axis: -value.strides[axis])
        order = list(range(value.ndim)) if value.flags.c_contiguous else order
        stored = value.transpose(order)
        dtype = "ml_dtypes.bfloat16" if value.dtype.name == "bfloat16" else repr(value.dtype.name)
        is_float = value.dtype.kind not in "iub"
        cells = ", ".join(str(float(str(cell)) if is_float else cell) for cell in stored.ravel())
        text = f"np.array([{cells}], {dtype}).reshape({stored.shape})"
        if order != sorted(order):
            text += f".transpose({np.argsort(order).tolist()})"
        return f"phi.to_device({text}, {device!r})"

    arguments = [repr(case.op), *map(literal, case.inputs)]
    arguments += (f"{name}={value!r}" for name, value in case.attributes.items())
    call = "".join(f"    {argument},\n" for argument in arguments)
    return f"import ml_dtypes, numpy as np, phi\nfrom numpy import inf, nan\nphi.call(\n{call})"


def assert_identical(found: Array, right: Array, note: str = "") -> None:
    """Equal values, with zeros of equal sign. Any NaN equals any other."""
    if right.dtype.kind not in "iub":
        found, right = found.astype(np.float64), right.astype(np.float64)
    np.testing.assert_array_equal(found, right, note, strict=True)
    np.testing.assert_array_equal(
        np.signbit(found[right == 0]), np.signbit(right[right == 0]), note
    )


def assert_close(found: Array, right: Array, note: str = "") -> None:
    right = right.astype(np.float64)
    relative, absolute = tolerances(found.dtype, right)
    with np.errstate(over="ignore"):
        overflows = np.isinf(right.astype(found.dtype))
    np.testing.assert_allclose(
        found.astype(np.float64),
        np.where(overflows, np.copysign(np.inf, right), right),
        rtol=relative,
        atol=absolute,
        err_msg=note,
        strict=True,
    )


def tolerances(dtype: np.dtype[Any], values: Array) -> tuple[float, float]:
    """The relative and the absolute tolerance for a result.

    They allow for one rounding to the dtype, and for the roundings of a sum in float32 or float64.
    A sum's error grows with the size of its terms, which is estimated by the largest result.
    """
    stored = ml_dtypes.finfo(dtype)
    summing = 16 * float(np.finfo(np.float64 if dtype == np.float64 else np.float32).eps)
    scale = np.abs(values[np.isfinite(values)]).max(initial=0)
    return float(stored.eps) / 2 + summing, summing * scale + float(stored.smallest_subnormal) / 2
