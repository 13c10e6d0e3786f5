"""What is known of an input once its header is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from phi.pyramid.axes import Axis
from phi.pyramid.readers import Reader

# Starts a bar, given its title and its total, and returns the function that advances it.
StartBar = Callable[[str, int], Callable[[int], None]]


@dataclass(frozen=True)
class Source:
    reader: Reader
    axes: Sequence[Axis]
    holds_labels: bool = False
    display: Mapping[str, Any] = field(default_factory=dict)  # OME-Zarr's colours and names
    # For a compressed stream, which can only be read in order: copies it to a scratch file, and
    # returns a reader of that.
    unpack: Callable[[Path, StartBar], Reader] | None = None
