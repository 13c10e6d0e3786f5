"""How long a model's first step waits for phi's kernels, with an empty cache and a full one."""

import argparse
import os
import subprocess
import sys
import tempfile

# A stock step comes first, so that PyTorch's own start is not counted.
STEP = """
import sys, time, phi.interop.torch
from benchmarks.models import make_job
job = make_job(*sys.argv[1:], tiny=True)
job.step()
phi.interop.torch.enable()
start = time.perf_counter()
job.step().item()
print(time.perf_counter() - start)
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_step", description=__doc__)
    parser.add_argument("models", nargs="*", default=["SegFormer", "UperNet", "RT-DETR"])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for name in options.models:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", STEP, name, options.device]
            variables = os.environ | {"PHI_CACHE_DIR": cache}
            cold, warm = (float(subprocess.check_output(command, env=variables)) for _ in range(2))
        print(f"{name}: {cold:.1f} s, and from the disk cache {warm:.1f} s")


if __name__ == "__main__":
    main()
