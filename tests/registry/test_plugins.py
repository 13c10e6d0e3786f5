from tests.helpers import python

PLUGIN = """
from phi.registry import register_kernel
register_kernel("pool2d", __name__, "float32")(lambda plan, dtype: None)
"""


def test_a_broken_plugin_is_named_and_undone_and_the_rest_work(tmp_path):
    (tmp_path / "broken.py").write_text(PLUGIN + "raise OSError('no driver')")
    (tmp_path / "sound.py").write_text(PLUGIN)
    metadata = tmp_path / "plugs-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: plugs\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[phi.plugins]\nfirst = broken\nsecond = sound\n")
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
