"""The `phi` command."""

import sys

from phi.registry import UnavailableError
from phi.registry.extras import imports_for


def main(arguments: list[str] | None = None) -> None:
    try:
        with imports_for("the command line"):
            from phi.cli.commands import run
    except UnavailableError as error:
        sys.exit(f"phi: {error}")
    run(arguments)
