"""Thin Typer commands. Only the one that runs is loaded."""

import errno
import gc
import pkgutil
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from fp4sub.cli import output
from fp4sub.errors import Fp4subError, InputError

INTERRUPTED = 130  # how Typer exits on Ctrl-C
_NOT_WRITABLE = "Change its permissions, or work in another folder"
_FULL = "Free some space and run the command again; nothing that was kept is lost"
_REMEDIES = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EACCES: _NOT_WRITABLE,
    errno.EPERM: _NOT_WRITABLE,
    errno.EROFS: "Work in another folder, or pass --out",
    **dict.fromkeys((errno.ENOENT, errno.EISDIR, errno.ENOTDIR), "Check the path"),
}

# Each is the function of its name in the module of its name, but for `list`.
COMMANDS = "list init new render diff check test bench tune explain record log".split()  # noqa: SIM905


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Render, check and test single-file submissions for GPU MODE's FP4 leaderboards.",
        callback=_global_options,
        context_settings={"help_option_names": ["-h", "--help"]},
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in names:
        place = "listing:list_boards" if name == "list" else f"{name}:{name}"
        command = pkgutil.resolve_name(f"{__name__}.{place}")
        app.command(name, short_help=command.__doc__.partition("\n")[0])(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"fp4sub {version('fp4sub')}")
        raise typer.Exit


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
            build_app(set(sys.argv[1:2]) & set(COMMANDS) or COMMANDS)(prog_name="fp4sub")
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
    except (KeyboardInterrupt, SystemExit) as stop:
        if isinstance(stop, SystemExit) and stop.code != INTERRUPTED:
            raise
        output.notice("Interrupted. Every file is either as it was or complete.")
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # or Python would search everything for cycles once more as it exits
