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
start, used = time.perf_counter(), time.process_time()
job.step().item()
print(f"{time.perf_counter() - start:.1f} s ({time.process_time() - used:.1f} s of CPU)", end="")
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
            cold, warm = (
                subprocess.check_output(command, env=variables, text=True) for _ in range(2)
            )
            forms = len(os.listdir(cache))
        print(f"{name}: {cold} for {forms} forms, and from the disk cache {warm}")


if __name__ == "__main__":
    main()
