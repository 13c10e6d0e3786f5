"""Register two images by gradient descent, twice, and show that both runs end with the same bits.

The flow is a coarse field of shifts, enlarged to the image. Only NumPy and phi do the arithmetic.
The photo is NASA's portrait of Eileen Collins, which scikit-image ships.
"""

import argparse
import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage import data

import phi

Array = NDArray[Any]

SIZE, KNOTS = 128, 6
CENTRES = (np.arange(SIZE, dtype="float32") + 0.5) * 2 / SIZE - 1
IDENTITY = np.stack(np.meshgrid(CENTRES, CENTRES))[None]  # (1, x and y, SIZE, SIZE)


def warped(image: Array, shifts: Array, device: str) -> tuple[Array, Any]:
    """The image moved by the field, and the function from its gradient to that of the field."""
    flow, to_shifts = phi.vjp("bicubic_interp", phi.to_device(shifts, device), SIZE)
    grid = (IDENTITY + phi.to_numpy(flow)).transpose(0, 2, 3, 1)
    inputs = (phi.to_device(array, device) for array in (image, grid))
    moved, to_inputs = phi.vjp("grid_sample", *inputs, padding_mode="border")

    def pullback(dy: Array) -> Array:
        _, dgrid = to_inputs(phi.to_device(dy, device), wanted=["dgrid"])
        return np.asarray(phi.to_numpy(to_shifts(dgrid.transpose((0, 3, 1, 2)))))

    return phi.to_numpy(moved), pullback


def register(moving: Array, fixed: Array, steps: int, device: str) -> tuple[Array, list[float]]:
    """Each step is scaled by the recent size of the gradient, as in Adam."""
    shifts, mean, power = np.zeros((3, 1, 2, KNOTS, KNOTS), "float32")
    losses = []
    for step in range(steps):
        moved, pullback = warped(moving, shifts, device)
        losses.append(float(np.square(moved - fixed).mean()))
        gradient = pullback(moved - fixed)
        mean, power = 0.7 * mean + 0.3 * gradient, 0.9 * power + 0.1 * gradient**2
        shifts = shifts - 0.006 * (1 - step / steps) * mean / np.sqrt(power + 1e-12)
    return shifts, losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    photo = data.astronaut().transpose(2, 0, 1)[None] / np.float32(255)
    moving = phi.bilinear_interp(photo, SIZE, antialias=True)
    truth = np.random.default_rng(0).normal(0, 0.03, (1, 2, KNOTS, KNOTS)).astype("float32")
    fixed, _ = warped(moving, truth, options.device)
    for run in (1, 2):
        shifts, losses = register(moving, fixed, options.steps, options.device)
        error, bits = np.abs(shifts - truth).mean() * SIZE / 2, hashlib.sha256(shifts.tobytes())
        print(
            f"run {run}: loss {losses[0]:.5f} to {losses[-1]:.5f}, "
            f"off by {error:.2f} pixels, bits {bits.hexdigest()[:16]}"
        )


if __name__ == "__main__":
    main()
