import pytest

from tests.helpers import install_plugins, python

PLUGIN = """
from phi.registry import register_kernel
register_kernel("pool2d", __name__, "float32")(lambda plan, dtype: None)
"""


def test_a_broken_plugin_is_named_and_undone_and_the_rest_work(tmp_path):
    (tmp_path / "broken.py").write_text(PLUGIN + "raise OSError('no driver')")
    (tmp_path / "sound.py").write_text(PLUGIN)
    install_plugins(tmp_path, "first = broken", "second = sound")
    code = """
import warnings, phi
with warnings.catch_warnings(record=True) as caught, phi.registry.scope():
    print(*[warning.message for warning in caught])
print(*[kernel.device for kernel in phi.registry.list_kernels("pool2d", dtype="float32")])
"""
    assert python(code, path=str(tmp_path)).splitlines() == [
        "phi plug-in 'first' failed and is left out: OSError('no driver')",
        "cpu cuda opencl sound",
    ]


def test_a_programs_override_outranks_a_plugins(tmp_path):
    override = """
import phi
phi.registry.register_kernel({}, "cpu", "float32", override=True)(lambda plan, dtype: __name__)
"""
    (tmp_path / "plug.py").write_text(override.format(["pool1d", "pool2d"]))
    install_plugins(tmp_path, "plug = plug")
    code = override.format(["pool1d"]) + (
        "print(*[phi.registry.get_kernel(op, 'cpu', 'float32').build(0, 0) "
        "for op in ('pool1d', 'pool2d')])"
    )
    assert python(code, path=str(tmp_path)) == "__main__ plug"


@pytest.mark.parametrize("failure", ["raise ImportError('no driver')", "raise SystemExit(3)"])
def test_the_command_line_names_a_broken_plugin_and_works(failure, tmp_path):
    (tmp_path / "broken.py").write_text(failure)
    install_plugins(tmp_path, "faulty = broken")
    code = "import sys, phi.cli; sys.stderr = sys.stdout; phi.cli.main(['kernels', 'pool2d'])"
    warning, *table = python(code, path=str(tmp_path)).splitlines()
    assert warning.startswith("phi: warning: phi plug-in 'faulty' failed and is left out")
    assert len(table) == 2 + 3
