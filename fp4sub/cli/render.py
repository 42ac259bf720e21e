"""`fp4sub render`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from fp4sub.boards import Target, find_board, find_targets
from fp4sub.checks.gate import insist_on_rules
from fp4sub.cli import options, output
from fp4sub.cli.subject import every_file, history_of, mention_overrides, render_here
from fp4sub.errors import InputError
from fp4sub.files import write_atomically
from fp4sub.render import Submission
from fp4sub.sources import Sources


def render(
    board: options.OptionalBoard = None,
    everything: options.Everything = False,
    gpu: options.GpuName = None,
    out: options.Out = options.OUT,
    stdout: Annotated[bool, typer.Option("--stdout", help="Print the file instead.")] = False,
    settings: options.Settings = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Write a file that tunes on a GPU elsewhere.")
    ] = False,
    shapes: options.Shapes = None,
    in_place: options.InPlace = False,
) -> None:
    """Write a board's submission for each of its runners, and keep it as a version.

    Example: fp4sub render grouped-gemm --gpu H100 --set stages=4
    """
    options.one_board_or_all(board, everything, shapes)
    if (shapes or in_place) and not sweep:
        raise InputError("--shape and --in-place say what to tune, so they go only with --sweep.")
    if settings and sweep:
        raise InputError("a sweep starts from the table's own rows. Edit them in place of --set.")
    if everything and stdout:
        raise InputError("--stdout prints one file. Name a board in place of --all.")
    if board:
        targets = [find_board(board).target(gpu)] if gpu else find_targets(board)
    else:
        targets = every_file(gpu)
    targets = targets[:1] if stdout else targets

    if sweep:
        _write_sweeps(targets, shapes or [], in_place, None if stdout else out)
    elif stdout:
        insist_on_rules(submissions := render_here(targets, settings))
        output.print_bytes(submissions[0].text.encode())
    else:
        _publish(render_here(targets, settings), output.printable(" ".join(settings or [])), out)


def _publish(submissions: list[Submission], note: str, out: Path) -> None:
    """Nothing is printed until all are written, since the reader may leave early."""
    files = [(each, each.text.encode(), history_of(each.target, out)) for each in submissions]
    insist_on_rules([each for each, content, history in files if not history.is_published(content)])
    published = [(history, *history.publish(content, note)) for _, content, history in files]
    for history, version, new in published:
        output.notice(f"{history.target}: version {version.number}{'' if new else ', as before'}")
        output.print_path(history.current)


def _write_sweeps(
    targets: list[Target], specs: list[str], in_place: bool, out: Path | None
) -> None:
    """One for each architecture. A sweep is never uploaded, so the server's rules do not apply."""
    from fp4sub.tuning.plans import plans_for
    from fp4sub.tuning.sweep import render_sweep

    sources = Sources()
    for _, (target, *_) in groupby(targets, lambda target: (target.board, target.gpu)):
        content = render_sweep(plans_for(target, specs, sources, in_place), sources).encode()
        if out is None:
            output.print_bytes(content)
        else:
            write_atomically(path := history_of(target, out).current.with_name("sweep.py"), content)
            output.print_path(path)
    mention_overrides(sources)
