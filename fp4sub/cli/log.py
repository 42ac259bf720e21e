"""`fp4sub log`."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from fp4sub.boards import (
    BY_NAME,
    Destination,
    Leaderboard,
    any_board,
    find_board,
    find_targets,
    is_board,
)
from fp4sub.boards.gpus import H100
from fp4sub.cli import options, output
from fp4sub.cli.subject import history_of
from fp4sub.errors import InputError, unknown
from fp4sub.history.entry import Version
from fp4sub.history.results import Contests, Result, label_of
from fp4sub.history.store import History

ORIGINS = {
    "render": "rendered",
    "edit": "edited by hand",
    "record": "recorded",
    "bench": "timed",
    None: "kept",
}

Best = set[tuple[int, Result]]  # each with its version's number


def log(
    board: options.BoardName,
    gpu: options.GpuName = None,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the newest N versions.")
    ] = None,
    out: options.Out = options.OUT,
    as_json: options.Json = False,
) -> None:
    """Show a board's versions with their results, and mark the best.

    Example: fp4sub log grouped-gemm --gpu B200 --last 10
    """
    targets = _destinations(board, gpu, out)
    entries: list[dict[str, object]] = []
    blocks = []
    for target in targets:
        history = history_of(target, out)
        versions = list(history.versions())[::-1]
        contests = Contests(target.board, (each for v in versions for each in v.results))
        best = _best(history, versions, contests)
        shown = versions[-last:] if last else versions
        if as_json:
            entries += (describe(history, v, v.results, contests, best) for v in shown)
        elif shown:
            blocks.append("\n".join(_lines(history, shown, contests, best)))
    if as_json:
        output.print_json(entries)
    else:
        name = targets[0] if gpu else targets[0].board.name
        _echo("\n\n".join(blocks) or f"No version of {name} is kept in {out}. Render one.")


def _destinations(name: str, gpu: str | None, out: Path) -> Sequence[Destination]:
    """A leaderboard that fp4sub does not know needs a history in `out`."""
    if is_board(name):
        board = find_board(name)
        every = {each.runner: each for each in (*find_targets(name), board.target(H100.name))}
        return [board.target(gpu)] if gpu else list(every.values())
    kept = sorted({path.parts[-3] for path in out.glob("*/*/history")})
    if name not in kept:
        raise InputError(unknown("board", name, [*BY_NAME, *kept]))
    other = any_board(name)
    return [Destination(other, r) for r in ([other.runner(gpu)] if gpu else other.leaderboards)]


def _best(history: History, versions: list[Version], contests: Contests) -> Best:
    names = {version.number: history.fingerprint(version) for version in versions}
    files: dict[str, list[Result]] = {}
    for version in versions:
        files.setdefault(names[version.number], []).extend(version.results)
    winners = contests.best(files)
    return {(v.number, r) for v in versions for r in v.results if (names[v.number], r) in winners}


def describe(
    history: History,
    version: Version,
    results: Sequence[Result],
    contests: Contests,
    best: Best | None = None,
) -> dict[str, object]:
    """A version as `--json` gives it."""

    def with_verdicts(result: Result) -> dict[str, object]:
        fields = msgspec.structs.asdict(result) | {"geomean": result.geomean}
        fields["missing"] = contests.missing(result)
        if best is not None:
            fields["best"] = (version.number, result) in best
        return fields

    return {
        "board": history.target.board.name,
        "runner": history.target.runner,
        "version": version.number,
        "path": history.path(version.number),
        **{key: getattr(version, key) for key in ("kept", "origin", "note", "sha256")},
        "results": [with_verdicts(result) for result in results],
    }


def print_in_full(results: Sequence[Result], board: Leaderboard, contests: Contests) -> None:
    for result in results:
        _echo(f"\n{output.printable(result.setting)}: {_outcome(result, contests)}")
        labels = [label_of(time.shape, board) for time in result.times]
        width = max(map(len, labels), default=0)
        for label, time in zip(labels, result.times, strict=True):
            error = f" ± {time.error * 1e6:.3g}" if time.error else ""
            print(f"  {label:<{width}}  {time.mean * 1e6:.6g}{error} µs")


def _lines(
    history: History, versions: list[Version], contests: Contests, best: Best
) -> Iterator[str]:
    """Styled by Typer, since Rich would take a second over a thousand versions."""
    board = history.target.board
    results = [result for version in versions for result in version.results]
    timed = {time.shape: None for result in results for time in result.times}
    ranked = contests.shapes_in_order
    labels = {spec: output.printable(label_of(spec, board)) for spec in (*ranked, *timed)}

    yield typer.style(str(history.target), bold=True)
    if timed.keys() & ranked:
        separator = ", " if board.ranked else " | "
        yield f"Times are in µs, for {separator.join(labels[spec] for spec in ranked)}."
    width = len(str(versions[-1].number))
    for version in versions:
        number = typer.style(f"{version.number:>{width}}", fg="yellow")
        note = f": {output.printable(version.note)}" if version.note else ""
        yield f"{number}  {version.when}  {ORIGINS[version.origin]}{note}"
        indent = " " * (width + 2)
        for result in version.results:
            outcome = _outcome(result, contests)
            if (version.number, result) in best:
                outcome += typer.style("  best", fg="green", bold=True)
            yield f"{indent}{output.printable(result.setting)}: {outcome}"
            if result.times:
                yield f"{indent}  {_means(result, ranked, labels)}"


def _means(result: Result, ranked: list[str], labels: Mapping[str, str]) -> str:
    """The ranked shapes' in columns, and then any others by name."""
    means = {time.shape: f"{time.mean * 1e6:.4g}" for time in result.times}
    cells = [means.pop(spec, "-") for spec in ranked] if means.keys() & ranked else []
    cells += [f"{labels[spec]}: {mean}" for spec, mean in means.items()]
    return "  ".join(f"{cell:>6}" for cell in cells)


def _echo(text: str) -> None:
    """Left to choose its own stream, Typer writes UTF-8 to an ASCII terminal."""
    typer.echo(text, sys.stdout, color=False if os.environ.get("NO_COLOR") else None)


def _outcome(result: Result, contests: Contests) -> str:
    if result.failures:
        return f"{typer.style('failed', fg='red')}: {output.printable('; '.join(result.failures))}"
    if not result.geomean:
        return "passed, with no times"
    outcome = f"geomean {result.geomean * 1e6:.3f} µs"
    if missing := contests.missing(result):
        every = f"{len(contests.ranked)} {contests.kind} shapes"
        return f"{outcome}, without {len(missing)} of the {every}"
    count = len(contests.shapes(result))
    return f"{outcome} over {count} shapes" if count > len(contests.ranked) else outcome
