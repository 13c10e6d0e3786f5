"""Seeded calls of torch.nn.functional, and their comparison with and without phi."""

import functools

import numpy as np

KINDS = (
    "max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool", "max_unpool",
    "nearest", "nearest-exact", "linear", "bicubic", "antialias", "area",
)  # fmt: skip
LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


def seeded_call(torch, kind, seed, place):
    """A function of one tensor, and such a tensor."""
    rng, functional = np.random.default_rng([seed, KINDS.index(kind)]), torch.nn.functional
    rank = 2 if kind in ("bicubic", "antialias") else int(rng.choice([1, 2, 2, 3]))

    def numbers(low, high):
        return rng.integers(low, high, rank).tolist()

    def coin():
        return bool(rng.integers(2))

    shape = [2, int(rng.choice([1, 3, 6])), *numbers(7, 14 if rank == 3 or coin() else 70)]
    kernel = numbers(1, 4)
    window = (
        kernel,
        numbers(1, 4) if coin() else None,
        [int(rng.integers(k // 2 + 1)) for k in kernel],
    )
    if kind.endswith("pool"):
        named, options = getattr(functional, f"{kind}{rank}d"), {}
        if "adaptive" in kind:  # None keeps an axis as it is
            sizes = [1] * rank if seed % 4 == 0 else numbers(1, 16)
            window = ([None if rank > 1 and rng.random() < 0.2 else n for n in sizes],)
        elif kind == "avg_pool":
            options = {"ceil_mode": coin(), "count_include_pad": coin()}
            options |= {"divisor_override": 5} if rank > 1 and seed % 5 == 0 else {}
            window = kernel, window[1] or [], window[2]
        elif kind == "max_pool":
            options = {"ceil_mode": coin(), "dilation": numbers(1, 3)}
        if "max_pool" in kind:
            options["return_indices"] = coin()

        def function(x):
            if kind != "max_unpool":
                return named(x, *window, **options)
            pooled = getattr(functional, f"max_pool{rank}d")(x, kernel, return_indices=True)
            return named(*pooled, kernel, output_size=list(x.shape[-rank:]))

        shape = shape[1:] if seed % 3 == 2 else shape
    else:
        # With antialiasing, PyTorch's gradient is wrong for a scale that leaves the size as it is.
        slight = 1.25 if kind == "antialias" else 1.05
        scales = rng.choice([0.3, 0.5, 1, slight, 1.7, 2, 2.03, 2.2], rank).tolist()
        options = (
            {"size": numbers(1, 20 if rank == 3 else 99)} if coin() else {"scale_factor": scales}
        )
        if "scale_factor" in options:
            options["recompute_scale_factor"] = seed % 4 == 0
        mode = {"linear": LINEAR[rank], "antialias": ("bilinear", "bicubic")[coin()]}.get(
            kind, kind
        )
        if "linear" in mode or "cubic" in mode:
            options |= {"align_corners": coin(), "antialias": kind == "antialias"}
        function = functools.partial(functional.interpolate, mode=mode, **options)
    dtype = torch.float32 if "nearest" in kind and coin() else torch.float64
    x = torch.tensor(rng.standard_normal(shape), dtype=dtype, device=place)
    # PyTorch's own max pooling on the CPU raises for one volume that lies like a batch of images.
    is_last = coin() and not (kind.startswith("max") and rank == 3 and x.ndim == 4)
    return function, x.movedim(1, -1).contiguous().movedim(-1, 1) if is_last else x


def results_of(torch, function, x, exact_transpose=False):
    """The outputs, and the gradient for a fixed dy."""
    x = x.detach().requires_grad_()
    results = function(x)
    results = results if isinstance(results, tuple) else (results,)
    dy = torch.empty_like(results[0]).copy_(
        torch.arange(results[0].numel()).view(results[0].shape) % 7
    )
    (dx,) = torch.autograd.grad(results[0], x, dy)
    if exact_transpose:
        # At some scales PyTorch's gradient of nearest is not that of its own forward pass.
        cells = torch.empty_like(x).copy_(torch.arange(x.numel()).view(x.shape))
        sums = x.new_zeros(x.numel()).index_add(0, function(cells).long().flatten(), dy.flatten())
        dx.copy_(sums.view(x.shape))
    return *results, dx


def memory_order(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
