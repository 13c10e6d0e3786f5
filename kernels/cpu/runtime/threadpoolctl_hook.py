"""Lets threadpoolctl see and limit phi's threads, as it does those of BLAS and OpenMP."""

import contextlib

from phi.kernels.cpu.runtime import threads

# threadpoolctl is optional, and before 3.2 it had no `register`.
with contextlib.suppress(ImportError):
    from threadpoolctl import LibController, register

    class Controller(LibController):  # type: ignore[misc]
        user_api = internal_api = "phi"
        # threadpoolctl finds a pool by a loaded shared library. phi has none, so it names NumPy's.
        filename_prefixes = ("_multiarray_umath",)

        def get_num_threads(self) -> int:
            return threads.save_count()

        def set_num_threads(self, num_threads: int) -> None:
            threads.restore_count(num_threads)

        def get_version(self) -> None:
            """None, since the library that was found is not phi's."""

    register(Controller)
