"""The public names and signatures, as data. Run it to pin those of a new release."""

import dataclasses
import inspect
import json
import pkgutil
import re
from pathlib import Path

PINNED = Path(__file__).with_name("surface.json")
MODULES = [
    "phi",
    "phi.registry",
    "phi.testing",
    "phi.extend",
    "phi.interop.torch",
    "phi.interop.dask",
    "phi.interop.transformers",
]
# Paths that the guides and examples use, though no __all__ names them.
OTHERS = ["phi.plans.pool:Window", "phi.plans.dtypes:FLOATS", "phi.testing.reference:call",
          "phi.testing.case:assert_close", "phi.testing.case:assert_identical"]  # fmt: skip


def parameters(function):
    """Each as its kind, name and default. A default's address in memory is left out."""
    return [
        f"{p.kind.name.lower()} {p.name}"
        + ("" if p.default is p.empty else re.sub(r" at 0x\w+", "", f"={p.default!r}"))
        for p in inspect.signature(function).parameters.values()
    ]


def surface(name):
    """The parameters of a function, or those of a class and of each of its members."""
    thing = pkgutil.resolve_name(name)
    if not inspect.isclass(thing):
        return {name: parameters(thing) if callable(thing) else []}
    is_record = dataclasses.is_dataclass(thing) or hasattr(thing, "_fields")
    found = {name: parameters(thing) if is_record else []}
    for member, value in vars(thing).items():
        if not member.startswith("_"):
            found[f"{name}.{member}"] = parameters(value) if inspect.isfunction(value) else []
    return found


def command_line():
    import typer

    from phi.cli.commands import app

    commands = typer.main.get_command(app).commands.items()
    return {
        f"phi {name}": [o for p in command.params for o in p.opts] for name, command in commands
    }


if __name__ == "__main__":
    names = [f"{m}:{name}" for m in MODULES for name in pkgutil.resolve_name(m).__all__] + OTHERS
    pinned = {key: value for name in names for key, value in surface(name).items()} | command_line()
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in pinned.items())
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
