"""`fp4sub record`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fp4sub.boards import find_board
from fp4sub.cli import options, output
from fp4sub.errors import InputError


class Mode(StrEnum):
    BENCHMARK = "benchmark"
    RANKED = "ranked"


def record(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file that was submitted.")],
    results: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="A file of results, - for stdin, or the text itself."),
    ] = None,
    mode: Annotated[
        Mode | None, typer.Option(case_sensitive=False, help="Of rows that do not say.")
    ] = None,
    board: options.FileBoard = None,
    gpu: options.GpuName = None,
    out: options.Out = options.OUT,
    as_json: options.Json = False,
) -> None:
    """Keep a submitted file with its results, by default those in its docstring.

    Example: fp4sub record submission.py --results results.txt --mode benchmark
    """
    from fp4sub.checks.directives import read_header
    from fp4sub.cli import log
    from fp4sub.cli.subject import history_of, read_input, stated_target
    from fp4sub.history import reports
    from fp4sub.history.results import UNLABELLED

    header, content = reports.split_shown(read_input(file))
    if not content:
        raise InputError(f"{file} is empty, so there is nothing to keep.")
    if results is None:
        source, text = str(file), header or reports.pasted_text(content)
    else:
        source, text = _read_results(results)

    reported = reports.named_leaderboard(text) or reports.named_leaderboard(header)
    named = board or read_header(content.decode(errors="replace")).leaderboard
    target = stated_target(content, named or reported, gpu)
    if target is None:
        raise InputError(f"{file} names no board and GPU that go together. Pass --board and --gpu.")
    if reported and find_board(reported) != target.board:
        raise InputError(f"{source} is from {reported}, and {file} is for {target.board.name}.")
    found = reports.read_results(text, source, target, mode and mode.value)
    if results is not None and not found:
        raise InputError(
            f"found no results in {source}. Give rows, JSON or harness lines as printed."
        )

    history = history_of(target, out)
    version = history.record(content, found, "record", output.printable(file.name))
    if as_json:
        output.print_json(log.describe(history, version, found))
    else:
        print(
            f"Kept as version {version.number} of {target}{'' if found else ', without results'}."
        )
        log.print_in_full(found, target.board)
    if any(result.mode == UNLABELLED and result.geomean for result in found):
        output.notice(
            "notice: nothing says whether these are benchmark or ranked times, so they are "
            "compared only with others like them. --mode labels them."
        )


def _read_results(argument: str) -> tuple[str, str]:
    """Where the text is from, and the text."""
    from fp4sub.cli.subject import read_input

    if not os.path.exists(argument) and set(argument) & set("\n:{⏱❌✅"):  # noqa: PTH110
        source, content = "--results", os.fsencode(argument)
    else:
        source, content = "stdin" if argument == "-" else argument, read_input(Path(argument))
    try:
        return source, content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{source} is not UTF-8 ({error.reason}). Save it as UTF-8.") from error
