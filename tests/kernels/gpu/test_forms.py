"""The forms of pooling and resizing that a GPU picks for one kind of problem or another."""

import math
import random
from unittest import mock

import numpy as np
import pytest

import phi
from phi.kernels.gpu.pool import launcher_for
from phi.kernels.gpu.pool.pool_scatter import scatter_gradient
from phi.kernels.gpu.runtime.launch import Launch
from phi.plans.dtypes import FLOATS, numpy_dtype
from phi.registry import ArraySpec, get_kernel
from phi.registry.lookup import get_op
from phi.resolve import plan_call
from phi.testing.case import window
from phi.testing.pool.samples import Sample as Pooled
from phi.testing.sample import Sample as Resized
from tests.helpers import bits, check_repeats, patched

TUNED = {"phi.kernels.gpu.primitives.strips.LARGE": 0}  # or else small resizings take a plain form
THIRD = {"scale_factor": 0.3, "antialias": True}

# By its title: a problem, and a kernel and a constant that it must turn on.
FORMS = {
    "staged strips": (
        Pooled("", (2, 2, 13, 19), window(3, 1, 1)), "index", "bfloat16", False, "pool_tile HELD",
    ),
    "staged pieces of a row": (
        Pooled("", (1, 1, 10, 1103), window(3, 1, 1)), "avg", "float32", False, "pool_tile HELD",
    ),
    "staged pixels": (
        Pooled("", (1, 3, 20, 301), window(3, 3)), "avg", "float16", True, "pool_tile_grad HELD",
    ),
    "staged rows of whole packs": (
        Pooled("", (2, 5, 14, 28), window(3, 2, 1)), "index", "bfloat16", False,
        "pool_tile_grad HELD",
    ),
    "staged traces of 16 bytes": (
        Pooled("", (1, 2, 9, 9), window(3, 2, 1)), "lp", "float64", False, "pool_tile HELD",
    ),
    "loose windows": (
        Pooled("", (1, 3, 13, 19), window(3, 3, 1)), "index", "float16", False, "pool_tile LOOSE",
    ),
    "loose windows back": (
        Pooled("", (2, 3, 101), window(5, 1, 2)), "avg", "bfloat16", False, "pool_tile_grad LOOSE",
    ),
    "a walk through slices": (
        Pooled("", (2, 2, 27, 6, 7), window(3, 1, 1)), "index", "float32", False,
        "pool_tile WALKED",
    ),
    "a dilated walk back": (
        Pooled("", (1, 6, 15, 6, 7), window(3, 1, 2, dilations=[2, 1, 1])), "avg", "float16", True,
        "pool_tile_grad WALKED",
    ),
    "keys of halves": (
        Pooled("", (1, 4, 21, 300), window(11, 1, 5)), "index", "float16", False, "pool_keys HELD",
    ),
    "keys of channels": (
        Pooled("", (2, 20, 21, 50), window(13, 2, 6, ceil_mode=True)), "index", "float32", True,
        "pool_keys HELD",
    ),
    "sums of rows": (
        Pooled("", (2, 3, 23, 29), window(11, 1, 5)), "avg", "bfloat16", False, "pool_sums HELD",
    ),
    "sums of pieces of a row": (
        Pooled("", (1, 3, 27, 331), window([7, 12], 2, 3, ceil_mode=True)), "avg", "float32", True,
        "pool_sums HELD",
    ),
    "sums of channels, back": (
        Pooled("", (1, 56, 19, 61), window(12, 1, 6, exclusive=False)), "avg", "float16", True,
        "pool_sums BACKWARD",
    ),
    "sums of small planes": (
        Pooled("", (3, 13, 11, 13), window(11, 2, 5)), "avg", "bfloat16", False, "pool_sums HELD",
    ),
    "bands of a volume": (
        Pooled("", (2, 3, 11, 14, 23), {"kernel_size": [2, 3, 5], "adaptive": True}), "index",
        "float16", False, "pool_bands TW",
    ),
    "bands in pieces": (
        Pooled("", (1, 3, 30, 701), {"kernel_size": [4, 80], "adaptive": True}), "avg", "float32",
        True, "pool_bands TW",
    ),
    "bands of the widest windows": (
        Pooled("", (1, 4, 5, 181), {"kernel_size": [2, 3], "adaptive": True}), "max", "bfloat16",
        True, "pool_bands TW",
    ),
    "a staged stereo signal": (
        Pooled("", (2, 2, 1301), window(3, 1, 1, dilations=2)), "index", "bfloat16", True,
        "pool_tile HELD",
    ),
    "a scatter in tiles": (
        Pooled("", (1, 4, 70, 75), window(9, 2, 4)), "max", "bfloat16", True,
        "pool_scatter_grad HELD",
    ),
    "a scatter in small planes": (
        Pooled("", (2, 15, 13, 13), window(13, 1, 6)), "index", "float16", False,
        "pool_scatter_grad HELD",
    ),
    "spread rows": (
        Resized("", "bicubic_interp", (1, 8, 130, 20), THIRD), None, "float32", True,
        "resample SPREADS",
    ),
    "staged columns": (
        Resized("", "bilinear_interp", (1, 2, 20, 467), {"scale_factor": 1.5}), None, "bfloat16",
        False, "resample HELD",
    ),
    "loose lines": (
        Resized("", "bicubic_interp", (1, 3, 23, 41), THIRD), None, "float16", False,
        "resample LOOSE",
    ),
    "loose pixels": (
        Resized("", "bilinear_interp", (1, 3, 23, 41), THIRD), None, "bfloat16", True,
        "resample LOOSE",
    ),
    "rounds of slices": (
        Resized("", "trilinear_interp", (1, 2, 4, 3, 5), {"scale_factor": 3}), None, "float32",
        False, "resample ROUNDS",
    ),
    "signals as rows": (
        Resized("", "linear_interp", (7, 3, 601), {"scale_factor": 1.25}), None, "bfloat16", False,
        "resample HELD",
    ),
    "one signal alone": (
        Resized("", "linear_interp", (1, 1, 1203), {"scale_factor": 3}), None, "bfloat16", False,
        "resample HELD",
    ),
    "large windows, spread by taps": (
        Pooled("", (1, 2, 45, 50), window([9, 17], [10, 17], ceil_mode=True, exclusive=False)),
        "avg", "float32", False, "resample RING",
    ),
}  # fmt: skip


def cases_of(sample, kind, dtype, last, seed=0):
    with patched(TUNED):
        yield from sample.cases(*[kind] * bool(kind), numpy_dtype(dtype), last, seed)


def forms_set():
    for *problem, _ in FORMS.values():
        yield from cases_of(*problem)


@pytest.fixture
def programs():
    """Each launch that is set up adds its kernel's name and constants to this list."""
    found, launch_of = [], Launch.of

    def recording(*arguments, **options):
        launch = launch_of(*arguments, **options)
        found.append((launch.program.name, dict(launch.program.constants)))
        return launch

    with mock.patch.object(Launch, "of", recording):
        yield found


@pytest.mark.slice(12)
@pytest.mark.parametrize("title", FORMS)
def test_form(title, gpu, programs):
    *problem, wanted = FORMS[title]
    for case in cases_of(*problem):
        case.check(gpu)
        check_repeats(case, gpu, runs=2)
    kernel, constant = wanted.split()
    assert any(own[constant] > (constant == "WALKED") for name, own in programs if name == kernel)


@pytest.mark.usefixtures("scope")
def test_keys_fit_the_least_local_memory_that_opencl_allows(need, programs, monkeypatch):
    need("opencl")
    monkeypatch.setattr(need("pyopencl").Device, "local_mem_size", 32 << 10)
    next(cases_of(*FORMS["keys of channels"][:-1])).check("opencl")
    held = [8 * own["HELD"] for name, own in programs if name == "pool_keys"]
    assert held[0] > 32 << 10 > held[-1]


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(("longest", "kernel"), [(9001, "resample"), (9000, "pool_any_grad")])
def test_an_adaptive_average_spreads_with_a_table_or_without(longest, kernel, last, gpu, programs):
    sample = Pooled("", (3, 2, 9001), {"kernel_size": 700, "adaptive": True})
    with patched({"phi.plans.pool.LONGEST_TABLE": longest}):
        for case in cases_of(sample, "avg", "bfloat16", last):
            case.check(gpu)
    assert kernel in dict(programs)


def any_call(rng):
    """An op, the spec of its input, and its attributes. Sizes are extreme more often than not."""
    rank = rng.choice([1, 2, 2, 3])
    sizes = [[rng.choice([2, 9, 16, 32, 38, 220, 1500]) for _ in range(rank)] for _ in range(2)]
    shape = 2, rng.choice([1, 2, 3, 3, 4, 24]), *sizes[0]
    x = ArraySpec(shape, rng.choice(FLOATS), shape[1] > 1 and rng.random() < 0.5)
    if rng.random() < 0.5:
        kernel, strides = ([rng.choice([1, 2, 3, 8, 10, 16]) for _ in range(rank)] for _ in "ks")
        kind = rng.choice(["max", "avg", "lp"])
        return f"pool{rank}d", x, window(kernel, strides, 7, pooling_type=kind)
    mode = rng.choice({1: ["linear"], 2: ["bilinear", "bicubic"], 3: ["trilinear"]}[rank])
    smooth = {"antialias": rng.random() < 0.5} if rank == 2 else {}
    return f"{mode}_interp", x, {"size": sizes[1], **smooth}


def test_any_launch_is_within_what_a_gpu_can_compile(seed, programs):
    rng = random.Random(seed)
    with patched(TUNED):
        for name, x, attributes in (any_call(rng) for _ in range(200)):
            op = get_op(name)
            plan = plan_call(op, [x], op.own_attributes(attributes))
            known = {"x": x, "y": plan.outputs[0], "dy": plan.outputs[0]}
            back = get_op(op.grad)
            inputs = [known[each] for each in back.inputs]
            for each, own in (op, plan), (back, plan_call(back, inputs, attributes)):
                get_kernel(each.name, "opencl", x.dtype).build(own, x.dtype)
    assert {"pool_tile", "pool_tile_grad", "resample"} <= {name for name, _ in programs}
    for name, c in programs:
        if name == "resample":
            assert c["HELD"] * (c["FLOAT_BYTES"] if c["WRITES_CELLS"] else 4) <= 48 << 10
            assert c["LINE"] <= 64
        elif name == "pool_tile":
            traces = c["TRACE_BYTES"] * (1 + c["HAS_PEAKS"])
            assert c["HELD"] * (c["FLOAT_BYTES"] * c["WRITE_Y"] + traces) <= 48 << 10
            assert (c["TW"] - 1) * c["SW"] + c["KW"] < 32 * c["READ_COLUMNS"]
        elif name == "pool_tile_grad":
            assert c["HELD"] * c["FLOAT_BYTES"] <= 48 << 10
        elif name == "pool_sums":
            assert 4 * (c["SUMS"] + c["FACTORS"]) + c["HELD"] * c["FLOAT_BYTES"] <= 48 << 10
        elif name == "pool_scatter_grad":
            assert c["HELD"] * max(c["FLOAT_BYTES"], 4) <= 48 << 10


def test_a_scatter_has_a_tile_for_any_shape_and_any_block(seed):
    """The tile holds its sums, gives each thread one group, and does not follow the batch."""
    rng = random.Random(seed)
    for _ in range(20):
        sizes = [rng.choice([1, 5, 38, 220, 3001]) for _ in range(rng.randint(1, 3))]
        kernel = [rng.randint(1, min(size, 40)) for size in sizes]
        attributes = window(kernel, [rng.randint(1, k) for k in kernel], 0)
        channels, dtype = rng.choice([1, 3, 24, 2051]), rng.choice(FLOATS)
        ladders = []
        for batch in (1, 7):
            x = ArraySpec((batch, channels, *sizes), dtype, channels > 1)
            plan = plan_call(get_op(f"pool{len(sizes)}d"), [x], attributes)
            (launch,) = scatter_gradient(launcher_for(plan, "int64")).launches
            with mock.patch.object(Launch, "of", wraps=Launch.of) as made:
                while launch := launch.halved():
                    own = made.call_args.kwargs["sizes"]
                    assert own["held"] <= dict(launch.program.constants)["HELD"]
                    assert math.prod(cut["groups"] for cut in own["cuts"]) <= launch.block_size
            ladders.append([call.kwargs["sizes"]["cuts"][1:] for call in made.call_args_list])
        assert ladders[0] == ladders[1] != []


def drawn_shape(rng):
    rank = rng.choice([1, 2, 2, 2, 3])
    least, most = {1: (20, 3000), 2: rng.choice([(5, 12), (9, 90)]), 3: (4, 15)}[rank]
    sizes = [rng.randint(least, most) for _ in range(rank)]
    return rng.choice([1, 2]), rng.choice([1, 2, 3, 4, 8, 24]), *sizes


def test_any_small_window(seed, gpu):
    rng = random.Random(seed)
    shape = drawn_shape(rng)
    kernel = [rng.randint(1, min(4 if len(shape) == 5 else 15, size)) for size in shape[2:]]
    kernel = rng.choice([kernel, [min(kernel)] * len(kernel)])
    strides = rng.choice([1, 2, kernel, [rng.randint(1, 16) for _ in kernel]])
    paddings = rng.choice([[k // 2 for k in kernel], [rng.randint(0, k + 1) for k in kernel]])
    attributes = window(kernel, strides, paddings, ceil_mode=rng.random() < 0.5)
    kind = rng.choice(["index", "index", "max", "avg", "avg", "lp"])
    dtypes = ["float32", "bfloat16", "float16", "float64", *["uint8", "int64"] * (kind != "lp")]
    for case in cases_of(Pooled("", shape, attributes), kind, rng.choice(dtypes), seed % 2, seed):
        case.check(gpu)


def drawn_mean(rng):
    """Windows that overlap much, on a plane of any size."""
    kernel = [rng.randint(7, 15) for _ in "hw"]
    strides = rng.choice([1, 1, 2, 2, [1, 2], [2, 1]])
    paddings = rng.choice([[k // 2 for k in kernel], [rng.randint(0, k + 1) for k in kernel]])
    sizes = [
        rng.randint(max(k - 2 * padding, 1), rng.choice([16, 16, 60, most]))
        for k, padding, most in zip(kernel, paddings, (60, 400), strict=True)
    ]
    more = {"ceil_mode": rng.random() < 0.5, "exclusive": rng.random() < 0.5}
    channels = rng.choice([1, 2, 3, 4, 7, 8, 26, 40])
    return Pooled(
        "", (rng.randint(1, 2), channels, *sizes), window(kernel, strides, paddings, **more)
    )


def drawn_bands(rng):
    """Adaptive or large windows that hardly overlap, with few channels."""
    sizes = rng.choice([[(9, 60), (9, 700)], [(5, 12), (5, 12)], [(4, 15), (4, 15), (9, 40)]])
    sizes = [rng.randint(*each) for each in sizes]
    attributes = {"kernel_size": [rng.randint(2, size // 2) for size in sizes], "adaptive": True}
    if rng.random() < 0.5:
        kernel = [rng.randint(min(size, 7), min(size, 24)) for size in sizes]
        attributes = window(kernel, kernel, [rng.randint(0, k) for k in kernel], ceil_mode=True)
    return Pooled("", (rng.randint(1, 3), rng.randint(1, 4), *sizes), attributes)


@pytest.mark.slice(2)
@pytest.mark.parametrize("overlaps", [False, True])
def test_any_window_that_goes_down_first(overlaps, seed, gpu):
    rng, draw = random.Random(seed), drawn_mean if overlaps else drawn_bands
    kind = "avg" if overlaps else rng.choice(["avg", "index", "max"])
    dtype = rng.choice(["float32", "bfloat16", "float16"])
    for case in cases_of(draw(rng), kind, dtype, seed % 2, seed):
        case.check(gpu)


@pytest.mark.slice(2)
@pytest.mark.parametrize("title", [each for each in FORMS if each.startswith(("sums", "bands"))])
def test_going_down_first_keeps_huge_means_finite_and_infinities_in_place(title, gpu, programs):
    sample, kind, _, last, wanted = FORMS[title]
    case = next(cases_of(sample, kind, "float32", last))
    (x,) = case.inputs
    x[:] = np.abs(x) / np.abs(x).max() * 3e38
    x.flat[:: x.size // 3 + 1] = np.inf, -np.inf, np.nan
    case._replace(expected=None).check(gpu)
    assert wanted.split()[0] in dict(programs)


def test_a_block_of_bands_can_count_its_windows_in_32_bits():
    """However many there are over the same few cells."""
    x, attributes = ArraySpec((1, 1, 8, 2), "float32"), {"kernel_size": [2, 2**28]}
    plan = plan_call(get_op("pool2d"), [x], attributes | {"adaptive": True})
    with mock.patch.object(Launch, "of", wraps=Launch.of) as made:
        launcher_for(plan, None).forward(write_y=True)
    sizes = made.call_args.kwargs["sizes"]
    assert sizes["together"] * sizes["written"] < 2**31


def drawn_resizing(seed):
    rng = random.Random(seed)
    shape = drawn_shape(rng)
    filters = {3: ["linear"], 4: ["bilinear", "bicubic"], 5: ["trilinear"]}[len(shape)]
    mode, scale = rng.choice(["nearest", *filters * 2]), rng.choice([0.1, 0.3, 0.75, 1.25, 2, 3])
    attributes = {"size": [math.ceil(size * scale) for size in shape[2:]]}
    attributes |= {"antialias": True} if mode.startswith("bi") and rng.random() < 0.6 else {}
    sample = Resized("", f"{mode}_interp", shape, attributes)
    dtype = rng.choice(["float32", "bfloat16", "float16", "float64"])
    return sample.cases(numpy_dtype(dtype), seed % 2, seed)


def test_any_tuned_resizing(seed, gpu):
    with patched(TUNED):
        for case in drawn_resizing(seed):
            case.check(gpu)


def test_a_tuned_resizing_keeps_infinities_in_place_and_has_the_plain_bits(seed, gpu):
    rng = np.random.default_rng(seed)
    for case in drawn_resizing(seed):
        data = case.inputs[-1]
        data.flat[rng.integers(data.size, size=3)] = np.inf, -np.inf, np.nan
        plain = bits(case.run(gpu))
        with patched(TUNED):
            case.check(gpu)
            assert bits(case.run(gpu)) == plain


READ_IN_PACKS = "LOOSE", "SPREADS", "pool_sums", "pool_bands"


@pytest.mark.slice(3)
@pytest.mark.parametrize(
    "title", [t for t in FORMS if set(FORMS[t][-1].split()) & {*READ_IN_PACKS}]
)
def test_a_view_that_starts_at_an_odd_cell_has_the_same_bits(title, gpu):
    for case in cases_of(*FORMS[title][:-1]):
        *others, data = case.inputs
        order = np.argsort(data.strides, kind="stable")[::-1]
        stored = data.transpose(order)
        flat = phi.to_device(np.pad(stored.ravel(), 1, constant_values=np.nan), gpu)
        view = flat[1:-1].reshape(stored.shape).transpose(np.argsort(order).tolist())
        assert bits(case._replace(inputs=(*others, view)).run(gpu)) == bits(case.run(gpu))
