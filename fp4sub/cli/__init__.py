"""Thin Typer commands. Each imports what it needs when it runs, so that all start quickly."""

import sys

import typer

from fp4sub.cli import bench, listing, render, test
from fp4sub.errors import Fp4subError, InputError

app = typer.Typer(
    help="Render, check and test single-file submissions for GPU MODE's FP4 leaderboards.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.list_boards)
app.command()(render.render)
app.command()(test.test)
app.command()(bench.bench)


def main() -> None:
    try:
        app()
    except Fp4subError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"error: {place}{error.strerror or error}.", file=sys.stderr)
        sys.exit(InputError.exit_status)
