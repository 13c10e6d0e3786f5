"""With no extra installed, phi works, and what needs a missing package says what to install."""

import importlib
import sys

import numpy as np
import pytest

from phi.cli import main
from tests.helpers import python

OPTIONAL = ["torch", "transformers", "dask", "zarr", "pytest", "hypothesis", "threadpoolctl"]


def test_a_bridge_names_its_extra():
    code = f"""
import importlib, sys
sys.modules |= dict.fromkeys({OPTIONAL})
import phi, phi.cli.commands, phi.testing
for bridge in ("torch", "transformers", "dask"):
    try:
        importlib.import_module(f"phi.interop.{{bridge}}")
    except ModuleNotFoundError as error:
        print(isinstance(error, phi.UnavailableError), error)
"""
    for line, extra in zip(python(code).splitlines(), ("torch", "torch", "dask"), strict=True):
        assert line.startswith(f"True phi.interop.{extra} lacks a package")
        assert f'pip install ".[{extra}]"' in line


@pytest.mark.parametrize(
    ("package", "importer", "line", "feature"),
    [
        ("typer", "commands", "ops", "the command line"),
        ("PIL", "images", "run pad in.png paddings=1 -o out.npy", "reading an image"),
        ("tifffile", "images", "run pad in.npy paddings=1 -o out.png", "writing an image"),
    ],
)
def test_a_command_names_its_package(
    package, importer, line, feature, tmp_path, monkeypatch, capsys
):
    importlib.import_module("phi.cli.commands")
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", np.zeros((1, 1, 2, 2), "uint8"))
    (tmp_path / "in.png").touch()
    monkeypatch.delitem(sys.modules, f"phi.cli.{importer}", raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(SystemExit) as ended:
        main(line.split())
    said = capsys.readouterr().err or ended.value.code
    assert said.startswith(f"phi: {feature} lacks a package (import of {package} halted")
    assert "`pip install .`" in said
