"""The poolings that are timed."""

from typing import Any

from phi.testing.workload import Function, OnnxNode, Workload


class Pooling(Workload):
    def torch_forms(self, torch: Any) -> list[Function]:
        given, rank = self.attributes, len(self.shape) - 2
        kind = "adaptive_" * ("adaptive" in given) + given.get("pooling_type", "max")
        window = [given[name] for name in ("kernel_size", "strides", "paddings") if name in given]
        names = {"dilations": "dilation", "ceil_mode": "ceil_mode"}
        more = {theirs: given[ours] for ours, theirs in names.items() if ours in given}
        more |= {"return_indices": True} if "index" in self.op else {}
        pool = getattr(torch.nn.functional, f"{kind}_pool{rank}d")
        return [lambda x: pool(x, *window, **more)]

    @property
    def breaks_torch_on_a_gpu(self) -> bool:
        """Its adaptive average multiplies an output's number by the axis's size in 32 bits."""
        given = self.attributes
        is_adaptive_mean = "adaptive" in given and given.get("pooling_type") == "avg"
        return is_adaptive_mean and given["kernel_size"] * max(self.shape[2:]) >= 2**31

    def onnx_node(self) -> OnnxNode | None:
        given, rank, masks = self.attributes, len(self.shape) - 2, "index" in self.op
        name = "AveragePool" if given.get("pooling_type") == "avg" else "MaxPool"
        if "adaptive" in given:
            return (
                OnnxNode(f"Global{name}", {}) if given["kernel_size"] == 1 and not masks else None
            )
        names = {"kernel_size": "kernel_shape", "strides": "strides", "dilations": "dilations"}
        options: dict[str, Any] = {names[key]: [given[key]] * rank for key in names if key in given}
        options |= {"pads": [given["paddings"]] * 2 * rank, "ceil_mode": int("ceil_mode" in given)}
        options |= {"count_include_pad": 1} if name == "AveragePool" else {}
        return OnnxNode(name, options, results=1 + masks)


def pooling(kind: str, window: tuple[int, ...], shape: tuple[int, ...], **more: Any) -> Workload:
    """`kind` is "avg", "max", or "index" for max with a mask.

    `window` is kernel size, stride and padding; one number asks for that adaptive size.
    """
    name, rank = {"index": "max", "max": "max, no mask"}.get(kind, kind), len(shape) - 2
    names = ("kernel_size", "strides", "paddings")
    attributes: dict[str, Any] = dict(zip(names, window, strict=False), **more)
    if len(window) > 1:
        title = f"{name} {', '.join(map(str, window))}"
    else:
        title = f"global {name}" if window == (1,) else f"adaptive {name} to {window[0]}"
        attributes["adaptive"] = True
    title += ", dilated" * ("dilations" in more) + ", ceil" * ("ceil_mode" in more)
    if kind in ("avg", "max"):
        attributes |= {"pooling_type": kind, "exclusive": False}
    op = f"max_pool{rank}d_with_index" if kind == "index" else f"pool{rank}d"
    return Pooling(title, op, shape, attributes)


MAIN = [
    pooling("index", (3, 2, 1), (256, 64, 112, 112)),
    pooling("index", (2, 2, 0), (64, 64, 224, 224)),
    pooling("index", (5, 1, 2), (256, 512, 20, 20)),
    pooling("avg", (3, 1, 1), (256, 288, 35, 35)),
    pooling("avg", (2, 2, 0), (256, 128, 56, 56)),
    pooling("avg", (1,), (1024, 2048, 7, 7)),
    pooling("avg", (6,), (16, 2048, 65, 65)),
    pooling("index", (2, 2, 0), (16, 32, 64, 64, 64)),
    pooling("avg", (3, 2, 1), (16, 32, 64, 64, 64)),
]
