"""`phi ops`, `phi kernels` and `phi devices`."""

import collections
import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from phi.arrays import device_named
from phi.cli.options import AnyOp, AsJson, dtype_named, known_dtypes
from phi.cli.terminal import show, show_json, show_table
from phi.ops.declare import signature_with
from phi.registry import list_devices, list_kernels, list_ops
from phi.registry.lookup import get_op
from phi.registry.records import Kernel, Op


def ops(op: AnyOp = None, as_json: AsJson = False) -> None:
    """List the ops, or show one op's signature, gradient and doc."""
    records = [_op_record(get_op(name)) for name in (list_ops() if op is None else [op])]
    if as_json:
        show_json(records if op is None else records[0])
    elif op is None:
        rows = ([r["name"], r["grad"] or "", r["doc"].partition("\n")[0]] for r in records)
        show_table(["op", "gradient", "does"], rows)
    else:
        (r,) = records
        show(f"{r['name']}{r['signature']} -> {', '.join(r['outputs'])}\n")
        show(f"gradient: {r['grad'] or 'none'}\nsource: {r['source']}\n\n{r['doc']}")


def kernels(
    op: AnyOp = None,
    device: Annotated[str | None, typer.Option("--device", "-d", help="Only this device.")] = None,
    dtype: Annotated[str | None, typer.Option(help="Only this dtype.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show which kernels there are, by op, device and dtype, with their sources and limits."""
    found = list_kernels(
        None if op is None else get_op(op).name,
        None if device is None else device_named(device).name,
        None if dtype is None else dtype_named(dtype),
    )
    if as_json:
        show_json([_kernel_record(kernel) for kernel in found])
        return
    groups, order = collections.defaultdict(list), known_dtypes()
    for k in found:
        groups[k.op, k.device, _short_path(k.source), _limits_of(k) or ""].append(k.dtype)
    rows = [
        [name, place, " ".join(sorted(dtypes, key=order.index)), source, limits]
        for (name, place, source, limits), dtypes in groups.items()
    ]
    if rows:
        show_table(["op", "device", "dtypes", "source", "limits"], rows)
    else:
        show("No kernel matches.")


def devices(as_json: AsJson = False) -> None:
    """Show which devices are usable, and what the others lack."""
    records = [
        {"name": device.name, "available": device.available, "reason": device.reason}
        for device in list_devices()
    ]
    if as_json:
        show_json(records)
    else:
        rows = ([d.name, "yes" if d.available else "no", d.reason or ""] for d in list_devices())
        show_table(["device", "usable", "why not"], rows)


def _op_record(op: Op) -> dict[str, Any]:
    return {
        "name": op.name,
        "signature": str(signature_with(op)),
        "inputs": op.inputs,
        "outputs": op.outputs,
        "grad": op.grad,
        "doc": inspect.getdoc(op.planner) or "",
        "source": op.source,
    }


def _kernel_record(kernel: Kernel) -> dict[str, str | None]:
    names = ("op", "device", "dtype", "source")
    return {**{name: getattr(kernel, name) for name in names}, "limits": _limits_of(kernel)}


def _limits_of(kernel: Kernel) -> str | None:
    """The first line of the limits' docstring, or else their name."""
    if kernel.limits is None:
        return None
    function = getattr(kernel.limits, "func", kernel.limits)  # a partial's own doc says nothing
    return (inspect.getdoc(function) or getattr(function, "__name__", "some")).partition("\n")[0]


def _short_path(source: str) -> str:
    return str(Path(*Path(source).parts[-3:]))
