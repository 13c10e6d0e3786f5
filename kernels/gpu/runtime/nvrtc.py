"""Compiles through NVRTC, which needs no GPU. CuPy's RawKernel would flush subnormals.

A compute capability is a whole number here: 90 for 9.0.
"""

from phi.kernels.gpu.runtime.sources import Program
from phi.registry import UnavailableError

OLDEST_OF_CUDA_12 = 50


def why_no_compiler(capability: int) -> str | None:
    from phi.kernels.gpu.runtime.cupy_internals import nvrtc

    try:
        (major, minor), oldest = nvrtc.getVersion(), min(nvrtc.getSupportedArchs())
    except (RuntimeError, ImportError, OSError) as error:
        return f"NVRTC cannot be loaded ({error}); install the extra cuda12 or cuda13"
    if capability >= oldest:
        return None
    cure = "uninstall CuPy and install the extra cuda12"
    return (
        f"CUDA {major}.{minor} cannot compile for a GPU of compute capability {capability / 10}; "
        f"{cure if capability >= OLDEST_OF_CUDA_12 else 'install the extra opencl, and use that'}"
    )


def compile_for(program: Program, aligned: bool, capability: int) -> bytes:
    """Machine code. For a GPU that is newer than NVRTC it is PTX, which the driver compiles."""
    from phi.kernels import cache  # not at the top, since hashlib is slow to import
    from phi.kernels.gpu.runtime.cupy_internals import nvrtc

    if reason := why_no_compiler(capability):
        raise UnavailableError(reason)
    known = max(each for each in nvrtc.getSupportedArchs() if each <= capability)
    target, get = ("sm", nvrtc.getCUBIN) if known == capability else ("compute", nvrtc.getPTX)
    source = program.source("cuda")
    options = [f"-arch={target}_{known}", "--fmad=false", *program.options(aligned)]
    name = cache.digest(source, options, nvrtc.getVersion())
    if code := cache.read(name):
        return code
    handle = nvrtc.createProgram(source, program.name, (), ())
    try:
        nvrtc.compileProgram(handle, options)
        code = bytes(get(handle)) + b"\0"  # CuPy drops the last byte, as if it ended a string
    except nvrtc.NVRTCError as error:
        error.add_note(nvrtc.getProgramLog(handle))
        raise
    finally:
        nvrtc.destroyProgram(handle)
    cache.write(name, code)
    return code
