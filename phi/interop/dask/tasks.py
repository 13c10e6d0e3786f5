"""What a worker does for one chunk of a result: it runs that piece of the call's plan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from phi.arrays import owner
from phi.dispatch import call_planned
from phi.plans.pieces import Piece
from phi.plans.resize import ResizePlan
from phi.registry import ArraySpec, InvalidArgumentError, OutOfRangeError
from phi.registry.lookup import get_op
from phi.registry.table import dtype_name


class Layout(NamedTuple):
    """What a Dask array says of its chunks."""

    chunks: Sequence[Sequence[int]]
    dtype: str

    def check(self, name: str, block: Any, block_id: Sequence[int]) -> None:
        """A kernel trusts its plan, and Dask never compares a chunk with what was declared."""
        shape = tuple(lengths[i] for lengths, i in zip(self.chunks, block_id, strict=True))
        if (block.shape, dtype_name(block.dtype)) != (shape, self.dtype):
            raise InvalidArgumentError(
                f"a chunk of {name} is {block.dtype} of shape {block.shape}, but its array says "
                f"{self.dtype} of shape {shape}; give map_blocks the right chunks and dtype"
            )


@dataclass(frozen=True)
class Task:
    """`layouts` has the inputs whose values are read. With no `pieces`, planes are whole."""

    op: str
    plan: Any
    layouts: dict[str, Layout]
    pieces: Sequence[Sequence[Piece]]

    def __call__(self, *blocks: Any, block_id: Sequence[int] = ()) -> Any:
        inputs = dict(zip(self.layouts, blocks, strict=True))
        for name, block in inputs.items():
            self.layouts[name].check(name, block, block_id)
        pieces = [along[number] for along, number in zip(self.pieces, block_id[2:], strict=False)]
        if not pieces:
            return self._run(self.plan, self.plan.outputs[0].shape[2:], inputs, block_id)
        is_gradient = "dy" in inputs
        plane, box = [range(axis.size) for axis in self.plan.axes], [p.inputs for p in pieces]
        if "mask" in inputs:
            inputs["mask"] = _moved(inputs["mask"], plane, box)
        plan = replace(self.plan, axes=tuple(piece.axis for piece in pieces))
        sizes = [len(piece.inputs if is_gradient else piece.outputs) for piece in pieces]
        result = self._run(plan, sizes, inputs, block_id)
        if is_gradient:
            kept = (slice(p.kept[0] - p.inputs[0], p.kept.stop - p.inputs[0]) for p in pieces)
            return result[..., *kept]
        return (result[0], _moved(result[1], box, plane)) if len(plan.outputs) > 1 else result

    def _run(
        self, plan: Any, sizes: Sequence[int], inputs: dict[str, Any], block_id: Sequence[int]
    ) -> Any:
        name, lead = next(iter(inputs.items()))
        last = owner(lead, name).backend.is_channels_last(lead)
        batch, channels = lead.shape[:2]
        outputs = tuple(ArraySpec((batch, channels, *sizes), s.dtype, last) for s in plan.outputs)
        counts = {} if isinstance(plan, ResizePlan) else {"batch": batch, "channels": channels}
        plan = replace(plan, outputs=outputs, **counts)
        try:
            return call_planned(self.op, plan, list(map(inputs.get, get_op(self.op).inputs)))
        except OutOfRangeError as error:
            n, c = (sum(self.layouts[name].chunks[axis][: block_id[axis]]) for axis in (0, 1))
            raise OutOfRangeError(f"{error} (counted from sample {n}, channel {c})") from None


def _moved(mask: Any, source: Sequence[range], target: Sequence[range]) -> Any:
    """Offsets in one box of a plane as offsets in another. Those outside either become -1."""
    valid, rest, offsets, pitch = mask >= 0, mask, 0, 1
    for cells, others in zip(source[::-1], target[::-1], strict=True):
        rest, place = rest // len(cells), rest % len(cells) + (cells.start - others.start)
        valid &= (place >= 0) & (place < len(others))
        offsets, pitch = offsets + place * pitch, pitch * len(others)
    return (offsets + 1) * (valid & (rest == 0)) - 1
