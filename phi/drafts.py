"""Writing files so that each is either finished, or left as it was."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO


class _Draft(io.BufferedWriter):
    """Hides its descriptor, or NumPy and Pillow would write to it and overlook a short write."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


@contextlib.contextmanager
def drafted(path: Path, write: Callable[[BinaryIO], object]) -> Iterator[Callable[[], object]]:
    """Write a whole file beside `path`, and yield the function that puts it in its place."""
    path = path.resolve()  # a link stays a link
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".phi-") as folder:
        draft = Path(folder, path.name)
        with io.FileIO(draft, "w") as raw, _Draft(raw) as file:
            write(file)
            file.flush()
            os.fsync(raw.fileno())  # a quota or a network disk may refuse only now
        if path.exists():
            shutil.copymode(path, draft)
        yield lambda: draft.replace(path)


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    with drafted(path, write) as publish:
        publish()
