"""Puts the commands together, and shows their errors and warnings as short messages."""

import sys
import warnings
from typing import Annotated, Any

import typer

import phi
from phi.cli import calls, checks, listings, pyramid
from phi.cli.terminal import complain, show
from phi.registry import PhiError

app = typer.Typer(
    help="Reproducible operators at memory speed: see what runs where, and try it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    listings.ops,
    listings.kernels,
    listings.devices,
    calls.explain,
    calls.run,
    pyramid.pyramid,
    checks.check,
    checks.bench,
):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"phi {phi.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """The options that come before a command. Each acts through its callback."""


def run(arguments: list[str] | None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="phi")
        except (PhiError, MemoryError) as error:
            complain(str(error) or "there is not enough memory")
            sys.exit(1)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    complain(f"warning: {message}")
