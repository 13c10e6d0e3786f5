"""A call with its right outcome, and the judging of a device by it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import phi
from phi.testing import reference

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

    def check(self, device: str) -> None:
        """Raise AssertionError unless the device gives the right result."""
        self.judge([phi.to_numpy(result) for result in as_tuple(self.run(device))])

    def judge(self, results: Sequence[Array]) -> None:
        expected = self.expected
        if expected is None:
            expected = reference.call(self.op, *self.inputs, **self.attributes)
        for found, right in zip(results, as_tuple(expected), strict=True):
            is_integer = right.dtype.kind in "iub"
            np.testing.assert_equal(found.dtype, right.dtype if is_integer else self.dtype)
            compare = assert_identical if is_integer or self.selects else assert_close
            try:
                compare(found, right)
            except AssertionError as error:
                raise AssertionError(f"wrong values for {self.title!r}{error}") from None

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the values, which come last in a gradient and else first."""
        dtype: np.dtype[Any] = self.inputs[-1 if self.op.endswith("_grad") else 0].dtype
        return dtype.newbyteorder("=") if not dtype.isnative else dtype

    @property
    def selects(self) -> bool:
        """Whether the result is only picked from the inputs, so that no rounding is allowed."""
        if self.op.startswith("unpool") or self.op in ("gather_nd", "scatter_nd_add_grad"):
            return True
        if self.op.endswith("_grad"):
            return self.op == "scatter_nd_grad" and self.attributes.get("reduce") == "assign"
        if self.op == "scatter_nd":
            return self.attributes.get("reduce", "assign") in ("assign", "min", "max")
        is_max = "pool" in self.op and self.attributes.get("pooling_type", "max") == "max"
        return is_max or "nearest" in self.op


class ErrorCase(NamedTuple):
    """A call that must raise `error`, with `message` in its text."""

    call: Case
    error: type[Exception]
    message: str


def refused(
    op: str,
    inputs: tuple[Any, ...],
    attributes: dict[str, Any],
    message: str,
    error: type[Exception] = phi.InvalidArgumentError,
) -> ErrorCase:
    return ErrorCase(Case(message, op, inputs, attributes), error, message)


def plane(values: Any, dtype: str = "float32") -> Array:
    """One sample of one channel."""
    return np.array(values, dtype)[None, None]


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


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
    """Equal to rounding: one in the result's type, and those of a sum in float32 or float64.

    A sum's error follows the size of its terms, which the largest result stands for.
    """
    stored = ml_dtypes.finfo(found.dtype)
    summing = 16 * float(np.finfo(np.float64 if found.dtype == np.float64 else np.float32).eps)
    right = right.astype(np.float64)
    scale = np.abs(right[np.isfinite(right)]).max(initial=0)
    with np.errstate(over="ignore"):
        overflows = np.isinf(right.astype(found.dtype))
    np.testing.assert_allclose(
        found.astype(np.float64),
        np.where(overflows, np.copysign(np.inf, right), right),
        rtol=float(stored.eps) / 2 + summing,
        atol=summing * scale + float(stored.smallest_subnormal) / 2,
        err_msg=note,
        strict=True,
    )
