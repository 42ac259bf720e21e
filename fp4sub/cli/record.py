"""`fp4sub record`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fp4sub.boards import Target, unknown_leaderboard
from fp4sub.checks.directives import read_header
from fp4sub.cli import log, options, output
from fp4sub.cli.subject import history_of, stated_target
from fp4sub.errors import InputError
from fp4sub.history import reports
from fp4sub.history.results import UNLABELLED, Contests
from fp4sub.sources import as_text, read_input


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
    header, content = reports.split_shown(read_input(file))
    code = as_text(content, file)
    if not content:
        raise InputError(f"{file} is empty, so there is nothing to keep.")
    if results is None:
        source, text = str(file), header or reports.docstrings(content)
    else:
        source, text = _read_results(results)

    if not board and not read_header(code).leaderboard:
        board = reports.named_leaderboard(text) or reports.named_leaderboard(header)
    target = stated_target(file, content, board, gpu)
    is_docstring = results is None and not header
    found = reports.read_results(text, source, target, mode and mode.value, is_docstring)
    if results is not None and not found:
        raise InputError(
            f"found no results in {source}. Give rows, JSON or harness lines as printed."
        )

    history = history_of(target, out)
    version = history.record(content, found, "record", output.printable(file.name))
    contests = Contests(target.board, (each for v in history.versions() for each in v.results))
    if as_json:
        output.print_json(log.describe(history, version, found, contests))
    else:
        print(
            f"Kept as version {version.number} of {target}{'' if found else ', without results'}."
        )
        log.print_in_full(found, target.board, contests)
    if not isinstance(target, Target):
        output.notice(f"notice: {unknown_leaderboard(target.board.name)}")
    if any(result.mode == UNLABELLED and result.geomean for result in found):
        output.notice(
            "notice: nothing says whether these are benchmark or ranked times, so they are "
            "compared only with others like them. --mode labels them."
        )


def _read_results(argument: str) -> tuple[str, str]:
    """Where the text is from, and the text."""
    if not os.path.exists(argument) and set(argument) & set("\n:{⏱❌✅"):  # noqa: PTH110
        source, content = "--results", os.fsencode(argument)
    else:
        source, content = "stdin" if argument == "-" else argument, read_input(Path(argument))
    header, _ = reports.split_shown(content)
    return source, header or as_text(content, source)
