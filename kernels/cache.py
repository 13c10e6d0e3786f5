"""The compile cache on disk. It is disposable: a missing, stale or damaged entry is rebuilt."""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def digest(*ingredients: object) -> str:
    """The name of an entry: a hash of everything that went into it."""
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:32]


def read(name: str) -> bytes | None:
    try:
        stored = (_folder() / name).read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if checksum == _checksum(name, content) else None


def write(name: str, content: bytes) -> None:
    """Store an entry whole or not at all. A folder that cannot be written only costs time."""
    folder = _folder()
    draft = folder / f"{name}.{uuid.uuid4().hex}"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private: entries are code
        draft.write_bytes(_checksum(name, content) + content)
        draft.replace(folder / name)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("PHI_CACHE_DIR") or os.path.join(caches, "phi-ops"))
