"""Pools with the phi that is installed, which must not be a checkout."""

import sys
from importlib import resources
from pathlib import Path

import phi
from phi.testing.pool.samples import SAMPLES

assert "site-packages" in phi.registry.__file__, phi.registry.__file__
for folder in (Path(sys.argv[1], name) for name in ("phi", "registry", "kernels")):
    package = resources.files("phi" if folder.name == "phi" else f"phi.{folder.name}")
    for file in folder.rglob("*.*"):
        is_there = package.joinpath(*file.relative_to(folder).parts).is_file()
        assert is_there or file.suffix == ".pyc", f"{file} is not in the wheel"
for device in ("cpu", "opencl"):
    for case in SAMPLES[0].cases("index", "float32"):
        case.check(device)
    print(f"the installed phi pools on {device}")
