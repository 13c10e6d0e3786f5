"""A sample is a call's shapes and attributes. Filling it with seeded data makes cases."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from phi.autodiff import gradient_of
from phi.registry.lookup import get_op
from phi.resolve import as_tuple
from phi.testing import reference
from phi.testing.case import Array, Case, channels_last
from phi.testing.data import is_float, values


class Sample(NamedTuple):
    """A forward op, the shape of its first input, and its attributes.

    `others` are the remaining inputs: each is a shape to fill with data, or an array to pass as it
    is. Floats are normally distributed, or uniform between `bounds` if the op's domain is limited.
    """

    title: str
    op: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]
    others: tuple[Any, ...] = ()
    bounds: tuple[float, float] | None = None

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        """Sets of extra arguments for `cases`, one for each call to make of this forward op."""
        return [{}] if op == self.op else []

    def cases(self, dtype: Any, last: bool = False, seed: int = 0) -> Iterator[Case]:
        """The call on seeded data, and for floats its gradient, channels-last if `last`."""
        rng = np.random.default_rng(seed)

        def filled(shape: tuple[int, ...]) -> Array:
            drawn = rng.uniform(*self.bounds, shape) if self.bounds else values(rng, shape, dtype)
            return arranged(drawn.astype(dtype), last)

        given = self.shape, *self.others
        inputs = tuple(filled(each) if isinstance(each, tuple) else each for each in given)
        case = Case(self.title, self.op, inputs, self.attributes)
        if case.selects and is_float(dtype):  # an op that only copies must preserve these
            inputs[0].flat[:3] = -0.0, np.nan, -np.inf
        return with_gradient(case, rng, last)


def arranged(array: Array, last: bool) -> Array:
    return channels_last(array) if last and array.ndim > 2 else array


def with_gradient(case: Case, rng: np.random.Generator, last: bool) -> Iterator[Case]:
    """Yield a forward case, and for floats also a case of its gradient, if the op has one."""
    yield case
    op = get_op(case.op)
    if op.grad and is_float(case.dtype):
        specs = zip(op.outputs, case.plan().outputs, strict=True)
        dys = {f"d{n}": values(rng, s.shape, s.dtype) for n, s in specs if is_float(s.dtype)}
        results = case.expected
        if results is None and set(op.outputs) & set(gradient_of(op).inputs):
            results = reference.call(case.op, *case.inputs, **case.attributes)
        yield gradient_case(case, () if results is None else as_tuple(results), dys, last)


def gradient_case(
    forward: Case, results: Sequence[Array], dys: Mapping[str, Array], last: bool
) -> Case:
    """The call of the gradient, given the forward call's results and their gradients, by name."""
    op = get_op(forward.op)
    gradient = gradient_of(op)
    rounded = (a.astype(forward.dtype) if is_float(a.dtype) else a for a in results)
    later = dict(zip(op.outputs, rounded, strict=False), **dys)
    known = dict(zip(op.inputs, forward.inputs, strict=True))
    known |= {name: arranged(array, last) for name, array in later.items()}
    inputs = tuple(known[name] for name in gradient.inputs)
    return Case(forward.title, gradient.name, inputs, gradient.own_attributes(forward.attributes))
