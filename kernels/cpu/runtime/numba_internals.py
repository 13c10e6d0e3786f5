"""All that phi takes from Numba beyond its documented API. Check these for a new version."""

import functools

from phi.kernels.private import private

_find = functools.partial(private, tested="Numba 0.68")

compiler_lock = _find("numba.core.compiler_lock:global_compiler_lock")
target_context = _find("numba.core.registry:cpu_target.target_context")
cgutils = _find("numba.core:cgutils")
PrimitiveModel = _find("numba.core.datamodel.models:PrimitiveModel")
struct_value = _find("numba.core.cgutils:Structure._getvalue")
# A compiled function as bytes, and back.
reduce_result = _find("numba.core.compiler:CompileResult._reduce")
rebuild_result = _find("numba.core.compiler:CompileResult._rebuild")
dumps = _find("numba.core.serialize:dumps")

# Kernels allocate nothing, so they can do without reference counts in their loops.
NO_REFERENCE_COUNTS = {"_nrt": False}
