"""Thin Typer commands. Each imports what it needs when it runs, so that all start quickly."""

import errno
import gc
import sys
from typing import Annotated

import typer

from fp4sub.cli import bench, check, diff, init, listing, log, output, record, render, test
from fp4sub.errors import Fp4subError, InputError

INTERRUPTED = 130  # how Typer exits on Ctrl-C
_NOT_WRITABLE = "Change its permissions, or work in another folder"
_REMEDIES = {
    errno.ENOSPC: "Free some space and run the command again; nothing that was kept is lost",
    errno.EDQUOT: "Free some space and run the command again; nothing that was kept is lost",
    errno.EACCES: _NOT_WRITABLE,
    errno.EPERM: _NOT_WRITABLE,
    errno.EROFS: "Work in another folder, or pass --out",
    errno.ENOENT: "Check the path",
}

app = typer.Typer(
    help="Render, check and test single-file submissions for GPU MODE's FP4 leaderboards.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.list_boards)
app.command()(init.init)
app.command()(render.render)
app.command()(diff.diff)
app.command()(check.check)
app.command()(test.test)
app.command()(bench.bench)
app.command()(record.record)
app.command()(log.log)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"fp4sub {version('fp4sub')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(100_000)  # a command is mostly imports, which make no garbage
    output.prepare()
    try:
        try:
            app(prog_name="fp4sub")
        finally:
            sys.stdout.flush()
    except Fp4subError as error:
        output.notice(f"error: {error}")
        sys.exit(error.exit_status)
    except BrokenPipeError:
        sys.stdout = None  # its reader has gone, as after `| head`
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = f" {_REMEDIES[error.errno]}." if error.errno in _REMEDIES else ""
        output.notice(f"error: {place}{error.strerror or error}.{remedy}")
        sys.exit(InputError.exit_status)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            output.notice("Interrupted. Every file is either as it was or complete.")
        raise
    finally:
        gc.freeze()  # or Python would search everything for cycles once more as it exits
