"""What a call costs beside its work: warm on a tiny array, and first in a new process."""

import argparse
import subprocess
import sys
import timeit

import numpy as np

import phi

CALLS = [
    'phi.call("pool2d", x, kernel_size=2)',
    'phi.pool2d(x, 3, 2, 1, pooling_type="avg")',
    "phi.max_pool2d_with_index(x, 2)",
    "phi.bilinear_interp(x, 4)",
]
FIRST_CALL = """
import sys, time, numpy as np, phi
x = phi.to_device(np.zeros((1, 1, 8, 8), "float32"), sys.argv[1])
start = time.perf_counter()
phi.to_numpy(phi.pool2d(x, 2))
print(time.perf_counter() - start)
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calls", description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    names = {"phi": phi, "x": phi.to_device(np.zeros((1, 1, 8, 8), "float32"), device)}
    for call in CALLS:
        best = min(timeit.repeat(call, globals=names, number=500, repeat=21))
        print(f"{call}: {best / 500 * 1e6:.1f} µs")
    seconds = subprocess.check_output([sys.executable, "-c", FIRST_CALL, device], text=True)
    print(f"first call, from the disk cache: {float(seconds):.2f} s")


if __name__ == "__main__":
    main()
