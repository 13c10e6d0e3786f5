"""What a worker does for one chunk of a result: it runs that piece of the call's plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from phi.arrays import owner
from phi.dispatch import call, call_planned
from phi.plans.pieces import Piece
from phi.registry import ArraySpec, InvalidArgumentError, OutOfRangeError
from phi.registry.lookup import fact_of, forward_of, get_op
from phi.registry.table import dtype_name
from phi.resolve import as_tuple


class Chunking(NamedTuple):
    """The chunk sizes and the dtype that a Dask array declares."""

    chunks: Sequence[Sequence[int]]
    dtype: str

    def checked(self, name: str, block: Any, block_id: Sequence[int]) -> Any:
        """Check a chunk's shape and dtype, because Dask does not, and a kernel trusts its plan.

        Returns the chunk without the axes of size 1 that were added to give all arrays one rank.
        """
        shape = tuple(lengths[i] for lengths, i in zip(self.chunks, block_id, strict=False))
        added = (1,) * (len(block_id) - len(shape))
        if (block.shape, dtype_name(block.dtype)) != (shape + added, self.dtype):
            raise InvalidArgumentError(
                f"a chunk of {name} is {block.dtype} of shape {block.shape}, but its array says "
                f"{self.dtype} of shape {shape}; give map_blocks the right chunks and dtype"
            )
        return block.reshape(shape)


@dataclass(frozen=True)
class Task:
    """A whole call, and how it is cut: along `batch` leading axes, and any others into `pieces`.

    `chunkings` has the inputs whose values are read.
    """

    op: str
    specs: Mapping[str, ArraySpec | None]
    attributes: Mapping[str, Any]
    plan: Any
    chunkings: Mapping[str, Chunking]
    batch: int
    pieces: Sequence[Sequence[Piece]]

    def __call__(self, *blocks: Any, block_id: Sequence[int] = ()) -> Sequence[Any]:
        inputs = {
            name: chunking.checked(name, block, block_id)
            for (name, chunking), block in zip(self.chunkings.items(), blocks, strict=True)
        }
        numbers = block_id[self.batch :]
        try:
            if self.pieces:
                return self._piece(
                    inputs, [a[n] for a, n in zip(self.pieces, numbers, strict=True)]
                )
            return self._whole(inputs)
        except OutOfRangeError as error:
            chunks = next(iter(self.chunkings.values())).chunks[: self.batch]
            start = [sum(lengths[:i]) for lengths, i in zip(chunks, block_id, strict=False)]
            raise OutOfRangeError(f"{error} (the leading axes are counted from {start})") from None

    def _whole(self, inputs: dict[str, Any]) -> Sequence[Any]:
        if fact_of(get_op(self.op), "pieces"):
            return self._run(self.plan, [s.shape[self.batch :] for s in self.plan.outputs], inputs)
        # An op that declares no `pieces` may have a plan that cannot be resized, so plan anew.
        batch = next(iter(inputs.values())).shape[: self.batch]
        shapes = {name: s and batch + s.shape[self.batch :] for name, s in self.specs.items()}
        return as_tuple(call(self.op, *(shapes | inputs).values(), **self.attributes))

    def _piece(self, inputs: dict[str, Any], pieces: Sequence[Piece]) -> Sequence[Any]:
        op, plan = get_op(self.op), replace(self.plan, axes=tuple(piece.axis for piece in pieces))
        plane, box = [range(axis.size) for axis in self.plan.axes], [p.inputs for p in pieces]
        if forward_of(op):
            inputs |= {name: _moved(inputs[name], plane, box) for name in op.inputs_of("index")}
            results = self._run(plan, [tuple(map(len, box))] * len(op.outputs), inputs)
            kept = [slice(p.kept[0] - p.inputs[0], p.kept.stop - p.inputs[0]) for p in pieces]
            return [None if result is None else result[..., *kept] for result in results]
        sizes = tuple(len(piece.outputs) for piece in pieces)
        results = self._run(plan, [sizes] * len(op.outputs), inputs)
        masks = get_op(op.grad).inputs_of("index") if op.grad else []
        pairs = zip(op.outputs, results, strict=True)
        return [_moved(result, box, plane) if name in masks else result for name, result in pairs]

    def _run(
        self, plan: Any, sizes: Sequence[tuple[int, ...]], inputs: dict[str, Any]
    ) -> Sequence[Any]:
        """Run the plan on chunks. `sizes` has each result's shape, without the batch axes."""
        name, lead = next(iter(inputs.items()))
        last = owner(lead, name).backend.is_channels_last(lead)
        outputs = tuple(
            ArraySpec(lead.shape[: self.batch] + own, spec.dtype, last)
            for own, spec in zip(sizes, plan.outputs, strict=True)
        )
        arrays = list(map(inputs.get, self.specs))
        return as_tuple(call_planned(self.op, replace(plan, outputs=outputs), arrays))


def _moved(mask: Any, source: Sequence[range], target: Sequence[range]) -> Any:
    """Convert flat offsets in the box `source` to offsets in `target`, or -1 if outside either."""
    valid, rest, offsets, pitch = mask >= 0, mask, 0, 1
    for cells, others in zip(source[::-1], target[::-1], strict=True):
        rest, place = rest // len(cells), rest % len(cells) + (cells.start - others.start)
        valid &= (place >= 0) & (place < len(others))
        offsets, pitch = offsets + place * pitch, pitch * len(others)
    return (offsets + 1) * (valid & (rest == 0)) - 1
