"""All that `enable()` serves, on PyTorch's own samples and errors (its OpInfo)."""

import random

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:index_reduce", "ignore:.*is deprecated")

# PyTorch's names of the operators that are served, and of those whose gradients are.
SCATTERS = ["scatter_add", "index_add", "index_put", "put", "bincount"]
SCATTERS += [f"scatter_reduce.{name}" for name in ("sum", "prod", "mean", "amax", "amin")]
SCATTERS += [f"index_reduce.{name}" for name in ("prod", "mean", "amax", "amin")]
GATHERS = ["gather", "index_select", "take", "take_along_dim", "__getitem__"]
POOLS = ("avg_pool", "max_pool", "adaptive_avg_pool", "adaptive_max_pool", "max_unpool")
MODES = ("nearest", "nearest-exact", "linear", "bilinear", "bicubic", "trilinear", "area")
FUNCTIONS = [
    *(f"{kind}{rank}d" for kind in POOLS for rank in (1, 2, 3)),
    *(f"interpolate.{mode}" for mode in MODES),
    *("fractional_max_pool2d", "fractional_max_pool3d", "grid_sample", "nll_loss", "cross_entropy"),
    *("pad.reflect", "pad.replicate", "pad.replicate_negative"),
]
IMAGES = [f"nn.functional.{name}" for name in FUNCTIONS]
IMAGES += ["_upsample_bilinear2d_aa", "grid_sampler_2d", "grid_sampler_3d"]
FLOATS = ["float32", "float64", "bfloat16", "float16"]

HARMLESS = {"an empty tensor", "bins or weights of another dtype or shape, or none"}
HARMLESS |= {"one volume that lies like a channels-last batch of images"}  # only on the CPU
FEW = 3  # of an operator's samples, where each compiles kernels of its own


@pytest.fixture
def op_infos(torch, need):
    need("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return {info.full_name: info for info in op_db}


@pytest.fixture
def draw(pytestconfig):
    def draw(samples, most=FEW):
        rng = random.Random(pytestconfig.option.slice)
        return (
            samples
            if pytestconfig.option.exhaustive
            else rng.sample(samples, min(most, len(samples)))
        )

    return draw


def served_samples(info, place, dtype):
    """The samples, except plain assignments and losses of vectors, which are left to PyTorch."""

    def is_served(sample):
        if info.name in ("index_put", "put"):
            return not any(
                flag is False for flag in (sample.kwargs.get("accumulate"), *sample.args)
            )
        if info.name.endswith(("nll_loss", "cross_entropy")):
            is_reduced = sample.kwargs.get("reduction") != "none"
            return sample.input.ndim > 2 and is_reduced and not sample.args[0].is_floating_point()
        return True

    extra = info.sample_inputs(place, dtype) if info.name.endswith("grid_sample") else ()
    return list(filter(is_served, [*info.reference_inputs(place, dtype), *extra]))


def outcomes(torch, info, sample, widen=None, last=False, function=None):
    """The results of each form of the operator, and the gradients of the first."""

    def leaf(value):
        if not (torch.is_tensor(value) and value.is_floating_point()):
            return value
        return value.to(widen or value.dtype).detach()

    x, *others = map(leaf, (sample.input, *sample.args))
    options = {name: leaf(value) for name, value in sample.kwargs.items()}
    last &= not (info.name.endswith(".max_pool3d") and x.ndim == 4)  # which PyTorch refuses
    x = x.movedim(1, -1).contiguous().movedim(-1, 1) if last and x.ndim > 2 else x
    leaves = [v for v in (x, *others) if torch.is_tensor(v) and v.is_floating_point()]
    for value in leaves if info.supports_autograd else ():
        value.requires_grad_()
    results = (function or info.op)(x, *others, **options)
    found = list(results) if isinstance(results, tuple) else [results]
    y = found[0]
    with torch.no_grad():
        if info.inplace_variant and not function:
            found.append(changed := x.detach().clone())
            assert info.inplace_variant(changed, *others, **options) is changed
        for size in (0, y.shape) if info.supports_out and not function else ():
            found.append(out := y.new_empty(size))
            assert info.op(x, *others, **options, out=out) is out
    if y.requires_grad:
        dy = torch.arange(y.numel(), device=y.device).remainder(7).to(y.dtype).view(y.shape)
        found += torch.autograd.grad(y, leaves, dy, materialize_grads=True)
    return found


def assert_agree(torch, ours, stock, dtype, length=0):
    """Compare results. The tolerance grows with an axis's `length`, since positions round too."""
    rounding = 4 * torch.finfo(dtype).eps if dtype.is_floating_point else 1e-6
    rounding += 4 * length * torch.finfo(torch.promote_types(dtype, torch.float32)).eps
    for found, right in zip(ours, stock, strict=True):
        scale = right.nan_to_num(0, 0, 0).abs().max().item() if right.numel() else 0
        bounds = {"rtol": rounding, "atol": rounding * scale} if right.is_floating_point() else {}
        torch.testing.assert_close(found, right.to(found.dtype), **bounds, equal_nan=True)


def compare(torch, bridge, info, sample, dtype, last=False, deterministic=True):
    """Stock PyTorch is the judge, in float64, since its own sums of halves round at every step."""
    wide = dtype if "fractional" in info.name else torch.float64  # whose windows follow the dtype
    if "grid_sample" in info.name:
        # So that positions are exact. A gradient jumps at each cell, and PyTorch's own kernels
        # differ in which side of that a position rounds to.
        sample.args[0].data = (sample.args[0].double() * 4096).round().div(4096).to(dtype)
    right = stock = outcomes(torch, info, sample, wide, last)
    if ".avg_pool" in info.name and last:  # on CUDA, 2.11's padded gradient is wrong in that order
        right = outcomes(torch, info, sample, wide)
    with bridge.enabled():
        torch.use_deterministic_algorithms(deterministic)
        ours = outcomes(torch, info, sample, last=last)
        torch.use_deterministic_algorithms(False)
    if info.variant_test_name == "prod" and dtype == torch.float16:
        # Its gradient is PyTorch's own formula, which overflows on the way with or without phi.
        narrow = zip(outcomes(torch, info, sample, last=last), ours, right, strict=True)
        right = [exact.where(~own.isinf() | (own != found), own) for own, found, exact in narrow]
    has_positions = any(word in info.name for word in ("interpolate", "upsample", "grid_sample"))
    assert_agree(torch, ours, right, dtype, max(sample.input.shape[2:]) if has_positions else 0)
    assert ours[0].dtype == dtype or info.name == "bincount"
    return ours, stock


def reasons_in(bridge):
    return {reason.partition(": ")[2] for reason in bridge.report().passed_on} - HARMLESS


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("dtype", [*FLOATS, "int64", "uint8"])
@pytest.mark.parametrize("name", SCATTERS + GATHERS)
def test_scatters(name, dtype, last, place, op_infos, torch, bridge):
    info, dtype = op_infos[name], getattr(torch, dtype)
    if name == "bincount":  # whose samples give the dtype to the bins
        dtype = dtype if dtype == torch.uint8 else torch.int64
    is_integer_mean = name.endswith("mean") and not dtype.is_floating_point
    for sample in served_samples(info, place, dtype):
        # That is left to PyTorch, whose deterministic mode raises for it on CUDA.
        deterministic = not (is_integer_mean and place == "cuda")
        ours, _ = compare(torch, bridge, info, sample, dtype, last, deterministic)
        stock = outcomes(torch, info, sample, last=last)
        assert (ours[0].dtype, ours[0].stride()) == (stock[0].dtype, stock[0].stride())
    assert bool(bridge.report().served) == (dtype.is_floating_point or name in SCATTERS)
    assert reasons_in(bridge) <= {*[f"dtype {str(dtype)[6:]}"] * is_integer_mean}


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", IMAGES)
def test_images(name, dtype, last, place, draw, op_infos, torch, bridge):
    info, dtype = op_infos[name], getattr(torch, dtype)
    last &= not name.endswith("nll_loss")  # whose gradient PyTorch refuses in that order
    for sample in draw([s for s in served_samples(info, place, dtype) if s.input.numel()]):
        ours, stock = compare(torch, bridge, info, sample, dtype, last)
        if name.endswith(".avg_pool2d"):  # on CUDA PyTorch restrides an `out`, against its own rule
            stock[2] = torch.empty(stock[2].shape)
        assert [each.stride() for each in ours] == [each.stride() for each in stock], (
            sample.summary()
        )
    assert bridge.report().served
    assert not reasons_in(bridge)


@pytest.mark.slice(1)
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", IMAGES + SCATTERS[:4] + GATHERS)
def test_compiled(name, dynamic, place, op_infos, torch, bridge, pytestconfig):
    """With Inductor's decompositions, which would take the served operators apart."""
    info, rng = op_infos[name], random.Random(pytestconfig.option.slice)
    samples = [s for s in served_samples(info, place, torch.float64) if s.input.numel() > 1]
    if name == "__getitem__":  # a plain slice has no scatter in its gradient
        samples = [s for s in samples if s.input[s.args[0]]._base is None]
    sample, last = rng.choice(samples), rng.random() < 0.5 and not name.endswith("nll_loss")
    # The others' own functions set a seed, which cannot be compiled.
    function = (
        getattr(torch.nn.functional, name.split(".")[-1]) if "fractional" in name else info.op
    )
    compiled = torch.compile(function, backend="aot_eager_decomp_partition", dynamic=dynamic)
    bridge.enable()
    found, served = [], []
    for each in (function, compiled):
        torch.manual_seed(0)
        found.append(outcomes(torch, info, sample, last=last, function=each))
        served.append({operator.strip("_") for operator in bridge.report().served})
        bridge.report().served.clear()
    assert_agree(torch, *found, torch.float64)
    is_mean = name.endswith("area") or "adaptive_avg" in name  # to size 1, which is not served
    assert served[1] == served[0] or (is_mean and found[0][0].shape[-1] == 1)
    assert served[0] or "_index_put_impl_: an empty tensor" in bridge.report().passed_on


def test_errors(op_infos, torch, bridge):
    infos = [op_infos[name] for name in SCATTERS + IMAGES if op_infos[name].error_inputs_func]
    errors = [(info, error) for info in infos for error in info.error_inputs("cpu")]
    bridge.enable()
    for info, error in errors:
        sample = error.sample_input
        with pytest.raises(error.error_type, match=error.error_regex):
            info.op(sample.input, *sample.args, **sample.kwargs)
    assert errors
