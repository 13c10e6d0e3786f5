"""A compiled function does what Python does with it, or is refused with its file and line."""

import inspect
import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest

from phi.kernels.cpu.compiler import elements, machine
from phi.kernels.cpu.compiler.entry import SYMBOL, function_at, module_of
from phi.kernels.cpu.compiler.translate import TranslationError, compiled
from phi.kernels.cpu.compiler.values import kind_of
from phi.kernels.cpu.simd.memory import item, load, load_padded, store
from phi.kernels.cpu.simd.vectors import Vector, compile_for_size, select

INTEGERS = 0, 1, -1, 2, -7, 12, 2**31, -(2**31) - 3
FLOATS = 0.0, -0.0, 1.5, -2.25, 1e-310, 1e300, math.inf, math.nan
CELL = np.dtype([("count", "int16"), ("weight", "float64")])

TAPS = 3
IS_UNUSED = False
Four = Vector("float32", 4)


class Pair(NamedTuple):
    low: int
    high: int


def build(function, *arguments, **constants):
    code = machine.object_code(str(module_of(function, kind_of(arguments), constants)))
    return function_at(machine.load(code, SYMBOL), function.__name__)


def agrees(function, calls):
    """In its result, and in the bits that it leaves in each array."""
    kernel = build(function, *calls[0])
    for arguments in calls:
        outcomes = []
        for run in (kernel, function):
            given = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
            with np.errstate(all="ignore"):
                result = run(*given) or 0
            outcomes.append(repr([int(result), *(np.asarray(each).tolist() for each in given)]))
        assert outcomes[0] == outcomes[1], arguments


@compiled
def put(out, at, items):
    for each in items:
        out[at] = each
        at += 1
    return at


@compiled
def on_integers(a, b, out):
    at = put(out, 0, (a + b, a - b, a * b, -a, ~a, +a, abs(a), a & b, a | b, a ^ b, a << 3, a >> 2))
    at = put(out, at, (a // 8, a % 8, a // -3, a % -3, min(a, b, 5), max(a, b), a and b, a or b))
    at = put(out, at, (a < b, a <= b, a > b, a >= b, a == b, a != b, -7 < a <= b, not a, bool(b)))
    return put(out, at, (*divmod(a, b), int(a / b))) if b else at


@compiled
def on_floats(a, b, out):
    at = put(out, 0, (a + b, a - b, a * b, -a, abs(a), a * 2, min(a, b), max(a, b), np.float32(a)))
    at = put(out, at, (a < b, a >= b, a == b, a != b, not a, np.floor(a), np.ceil(a)))
    return put(out, at, (a / b if b else 0, math.sqrt(abs(a)), int(a) if abs(a) < 99 else 0))


@compiled
def ordered(a, b):
    if a > b:
        return Pair(b, a)
    return Pair(a, b)


@compiled
def loops(a, b, out):
    low, high = span = ordered(a % 9, b % 9)
    total, halves = 0, 0  # an integer at first, and a float after one turn
    for step in (1, 3, -2, low - 9, high + 1):
        for outer in range(a % 5, b % 11 - 3, step):
            for inner in range(span.high):
                if inner == low:
                    continue
                if inner > outer + 4:
                    break
                total, halves = total + outer * inner, halves + 0.5
            total += outer
    for tap in range(TAPS):
        out[tap] += (low, high, total)[tap]
    for position in range(np.uint64(low), np.uint64(high)):
        out[position] -= 1
    out[-1 - low] = halves
    while True:
        if total % 7 == 0:
            return total
        total += 1


@compiled
def on_arrays(small, truths, cells, huge):
    for position in range(len(cells)):
        cell = cells[position]
        cells[position - 1].weight = cell.count * 0.5 + small[position]
        truths[position] = truths[position] ^ (small[position] > 100)
    return (huge[0] > -1) + 2 * (huge.size < huge[0])


def test_integers():
    agrees(on_integers, [(*p, np.zeros(32, int)) for p in itertools.product(INTEGERS, repeat=2)])


def test_floats():
    agrees(on_floats, [(*p, np.zeros(19)) for p in itertools.product(FLOATS, repeat=2)])


@compiled
def loops_in_a_small_kernel(a, b, out):
    compile_for_size()
    return loops(a, b, out)


@pytest.mark.parametrize("entry", [loops, loops_in_a_small_kernel])
def test_loops_branches_and_tuples(entry):
    agrees(entry, [(*p, np.ones(9)) for p in itertools.product(range(-3, 12), repeat=2)])


def test_arrays_and_records():
    cells = np.rec.array([(-3, 0.0), (300, 0.0), (7, 0.0)], CELL)
    small, huge = np.array([255, 0, 128], "uint8"), np.array([2**64 - 1], "uint64")
    agrees(on_arrays, [(small, np.array([True, False, False]), cells, huge)])


def test_where_a_kernel_differs_from_python():
    @compiled
    def differing(small, zero, out):
        put(out, 0, (small[0] + small[0], 7 // zero, 7 % zero, 1 / zero))

    arguments = np.array([200], "uint8"), 0, np.zeros(4)
    build(differing, *arguments)(*arguments)
    assert arguments[2].tolist() == [400, 0, 0, math.inf]


def test_vectors_and_constants():
    @compiled
    def clipped(x, y):
        if IS_UNUSED:
            print("a branch that a constant rules out may hold anything")
        for at in range(0, x.size, 4):
            cells = load(Four, x, at)
            store(y, at, select(cells > 0, 1 - cells * TAPS, -1), x.size)

    x, y = np.arange(-3, 7).astype("float16"), np.zeros(11)
    build(clipped, x, y, TAPS=5)(x, y)
    assert y.tolist() == [*np.where(x > 0, 1 - x * 5, -1), 0]


@compiled
def faulty(fault, x, n):
    if n:
        sometimes, either = 1, x
    else:
        either = 1
    if fault == "cannot have this Raise":
        raise ValueError
    if fault == "cannot have .n for":
        return [n for _ in x]
    if fault == "cannot call sum":
        return sum(x)
    if fault == "sometimes is not set":
        return sometimes
    if fault == "no one kind holds it":
        return either
    if fault == "an integer is needed":
        return x[n / 2]
    if fault == "no arithmetic on float16":
        return x[0] + 1
    if fault == "no pow of int64":
        return n**2
    if fault == "cannot call itself":
        return faulty(fault, x, n - 1)
    if fault == "takes 3 arguments, got 2":
        return put(x, 0)
    if fault == "is needed, got Vector":
        return load(Four, x, 0) + load(Other, x, 0)


FAULTY_LINES, FIRST_LINE = inspect.getsourcelines(faulty)
FAULTS = {
    line.split('"')[1]: number + 1
    for number, line in enumerate(FAULTY_LINES, FIRST_LINE)
    if "fault ==" in line
}
FAULT, Other = "", Vector("float64", 4)


@pytest.mark.parametrize("fault", FAULTS)
def test_an_error_names_the_file_and_line(fault):
    @compiled
    def entry(x, n):
        faulty(FAULT, x, n)

    with pytest.raises(TranslationError, match=f"{__file__}, line {FAULTS[fault]}: .*{fault}"):
        build(entry, np.zeros(1, "float16"), 0, FAULT=fault)


@compiled
def reach(x, way, at):
    if way == 0:
        x[at] = 1
    elif way == 1:
        x[0] = item(x, at)
    elif way == 2:
        store(x, 0, load_padded(Four, x, at), 4)
    else:
        store(x, 0, load(Four, x, 0), at)


def test_bounds_can_be_checked(monkeypatch):
    monkeypatch.setattr(elements, "CHECKS_BOUNDS", True)
    kernel = build(reach, x := np.zeros(8, "float32"), 0, 0)
    for way, inside, outside in ((0, 7, 8), (0, -8, -9), (1, 0, -1), (2, 4, 5), (3, 8, 9)):
        kernel(x, way, inside)
        with pytest.raises(IndexError):
            kernel(x, way, outside)


def test_wrong_arguments_raise():
    kernel = build(reach, x := np.zeros(8, "float32"), 0, 0)
    for arguments in ((None, 0, 0), (x, 0.5, 0), (x, None, 0), (x, 0)):
        with pytest.raises((TypeError, IndexError)):
            kernel(*arguments)
