"""Pools with the phi that is installed, which must not be a checkout."""

from importlib import resources

import phi
from phi.testing.pool_samples import SAMPLES

assert "site-packages" in phi.registry.__file__, phi.registry.__file__
assert (resources.files("phi") / "py.typed").is_file()
for device in ("cpu", "opencl"):
    for case in SAMPLES[0].cases("index", "float32"):
        case.check(device)
    print(f"the installed phi pools on {device}")
