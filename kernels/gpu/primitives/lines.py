"""The launches of lines.cl, and the arrays between them."""

from collections.abc import Callable, Sequence
from typing import Any

from phi.kernels.gpu.runtime.device import GpuDevice, Tables
from phi.kernels.gpu.runtime.launch import WARP, Launch, c_type, cell_constants, index_dtype
from phi.plans.dtypes import FLOATS, value_range
from phi.plans.lines import Lines

BLOCK_SIZE = 256
TAPS_EACH = 16  # with more than twice as many, threads share a target
MOST_REPEAT = 8  # the lines of one thread


def line_resizer(
    device: GpuDevice, passes: Sequence[Lines], dtype: str, real: str
) -> Callable[[Any, Any], None]:
    """`run(source, result)`, for dense arrays. Those between two passes have the dtype `real`."""
    real = dtype if passes[0].selects else real
    prepared = [
        (
            _launch(each, dtype, real, each is passes[0], each is passes[-1]),
            each.needs_totals and _launch(each.totals(), dtype, real, False, False, True),
            Tables(device, each.table()),
        )
        for each in passes
    ]

    def run(source: Any, result: Any) -> None:
        for each, (launch, add_up, tables) in zip(passes, prepared, strict=True):
            target = (
                result if each is passes[-1] else device.scratch(each.target_size, real, result)
            )
            (table,), totals = tables.beside(source), None
            if add_up:
                totals = device.scratch(each.sources, real, result)
                device.run(add_up, (source, totals, table, None))
            device.run(launch, (source, target, table, totals))
            source = target

    return run


def _launch(
    lines: Lines, dtype: str, real: str, is_first: bool, is_last: bool, makes_totals: bool = False
) -> Launch:
    count, taps = lines.outer * lines.inner, lines.taps()
    sharer_bits = max(taps // TAPS_EACH, 1).bit_length() - 1
    repeat = 1 if sharer_bits else min(1 << count.bit_length() - 1, MOST_REPEAT)
    side_by_side = min(lines.inner, WARP)
    items = -(-count // (repeat * side_by_side)) * side_by_side * lines.targets
    rounds = dtype not in FLOATS and not lines.selects
    stored = dtype.replace("bool", "uint8")
    lowest, highest = value_range(dtype) if rounds else (0, 0)
    constants = {
        **cell_constants(stored), **lines.constants(),
        "READS_CELLS": is_first or lines.selects, "WRITES_CELLS": is_last or lines.selects,
        "REPEAT": repeat, "SHARES": sharer_bits > 0, "MAKES_TOTALS": makes_totals,
        "ROUNDS": rounds and is_last, "LOWEST": lowest, "HIGHEST": highest,
        "TABLE_ENTRY": c_type(lines.table_dtype),
    }  # fmt: skip
    if rounds:
        constants["WIDE_INTEGER"] = "float" if real == "float32" else "double"
    terms = {
        name: {"high": number >> 32, "low": (number + 2**31) % 2**32 - 2**31}
        for name, number in lines.terms()._asdict().items()
    }

    def in_blocks(block: int) -> Launch:
        bits = min(sharer_bits, block.bit_length() - 1)
        sizes = {
            "terms": terms, "inner": lines.inner, "targets": lines.targets, "items": items,
            "side_by_side": side_by_side, "lines": count, "sources": lines.sources, "taps": taps,
            "sharer_bits": bits,
        }  # fmt: skip
        index = index_dtype(items << bits, count * max(lines.sources, lines.targets))
        return Launch.of(
            "primitives/lines", constants,
            threads=items << bits, block_size=block, index=index, sizes=sizes,
        )  # fmt: skip

    return Launch.shrinkable(in_blocks, BLOCK_SIZE)
