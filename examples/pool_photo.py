"""Pool a photo, forward and backward, on every usable device, and save a picture of the result.

The photo is NASA's portrait of Eileen Collins, which scikit-image ships.
"""

import statistics
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table
from skimage import data

import phi
from phi.drafts import write_whole
from phi.testing import reference
from phi.testing.case import assert_close, assert_identical

OP = "max_pool2d_with_index"
WINDOW: dict[str, Any] = {"kernel_size": 3, "strides": 2, "paddings": 1}
COPIES = 32  # the photo alone would fit in a cache, and time that and not the memory
CHECKED_ROWS = 32  # of the photo, since the plain reference is slow
PICTURE = Path("pooled.png")


def seconds_per_call(op: str, *arrays: Any) -> float:
    nothing = phi.to_device(np.zeros((1, 1, 1), "float32"), phi.device_of(arrays[0]))

    def calls() -> None:
        for _ in range(5):
            phi.call(op, *arrays, **WINDOW)
        phi.to_numpy(nothing)  # waits for a GPU to finish

    return statistics.median(timeit.repeat(calls, number=1, repeat=5)) / 5


def save_picture(x: Any, y: Any, dx: Any) -> None:
    panels = {"input": x, "max 3x3, stride 2": y, "gradient of its sum": dx.clip(0, 1)}
    figure = Figure(figsize=(16.5, 6), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.imshow(image[0].transpose(1, 2, 0))
        axes.set(title=f"{title}: {image.shape[2]} x {image.shape[3]}", xticks=[], yticks=[])
    write_whole(PICTURE, figure.savefig)


def main() -> None:
    console = Console(markup=False, highlight=False)
    pixels = np.repeat(data.astronaut()[None] / np.float32(255), COPIES, axis=0)
    photos = pixels.transpose(0, 3, 1, 2)  # N, C, H, W: a channels-last view, with no copy
    top = photos[:1, :, :CHECKED_ROWS]
    right_y, right_mask = reference.call(OP, top, **WINDOW)
    right_dx = reference.call(f"{OP}_grad", top, right_mask, np.ones_like(right_y))

    table = Table("device", "op", "kernel", "GB/s", title=f"{COPIES} copies of a 512 x 512 photo")
    for device in phi.registry.list_devices():
        if not device.available:
            console.print(f"{device.name}: left out, because {device.reason}")
            continue
        console.print(f"{device.name}: running (a first run compiles the kernels)")
        x = phi.to_device(photos, device.name)
        (y, mask), pullback = phi.vjp(OP, x, **WINDOW)
        dy = phi.to_device(np.ones_like(phi.to_numpy(y)), device.name)
        last = [phi.to_numpy(array)[-1:] for array in (y, mask, pullback(dy))]
        assert_identical(last[0][:, :, : CHECKED_ROWS // 2], right_y)
        assert_identical(last[1][:, :, : CHECKED_ROWS // 2], right_mask)
        # The last of these rows also lies in the windows below.
        assert_close(last[2][:, :, : CHECKED_ROWS - 1], right_dx[:, :, :-1])
        for op, arrays in ((OP, [x]), (f"{OP}_grad", [x, mask, dy])):
            source = Path(phi.explain(op, *arrays, **WINDOW).kernel.source)
            rate = (x.nbytes + y.nbytes + mask.nbytes) / seconds_per_call(op, *arrays)
            table.add_row(device.name, op, "/".join(source.parts[-3:]), f"{rate / 1e9:.1f}")

    save_picture(photos, last[0], last[2])
    console.print(table)
    console.print(f"The top rows agree with the plain reference. The picture is {PICTURE}.")


if __name__ == "__main__":
    main()
