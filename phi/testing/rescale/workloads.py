"""The calls along any axes that are timed."""

from typing import Any

from phi.testing.workload import Function, Workload

TORCH_MODES = {"linear": "bilinear", "cubic": "bicubic"}


class Photos(Workload):
    """A batch of (height, width, colours)."""

    has_channels = False

    def torch_forms(self, torch: Any) -> list[Function]:
        size, mode = self.attributes["size"], TORCH_MODES[self.attributes["method"]]
        resize = torch.nn.functional.interpolate
        return [lambda x: resize(x.movedim(-1, 1), size, mode=mode, antialias=True).movedim(1, -1)]


class Volume(Workload):
    has_channels = False

    def torch_forms(self, torch: Any) -> list[Function]:
        factors, pool = self.attributes["factors"], torch.nn.functional.avg_pool3d
        return [lambda x: pool(x[None], factors, ceil_mode=True)[0]]


def photos(method: str, size: tuple[int, int], shape: tuple[int, ...]) -> Workload:
    attributes = {"size": size, "method": method, "axes": (1, 2)}
    return Photos(f"{method} to {size[0]}x{size[1]}", "resize_nd", shape, attributes)


MAIN = [
    photos("linear", (1080, 1620), (4, 3000, 4500, 3)),
    photos("cubic", (224, 224), (64, 720, 1280, 3)),
    photos("cubic", (1440, 2560), (8, 720, 1280, 3)),
    Volume("means of 2x2x2", "downsample_nd", (256, 1000, 1000), {"factors": (2, 2, 2)}),
]
