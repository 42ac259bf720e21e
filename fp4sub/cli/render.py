"""`fp4sub render`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from fp4sub.boards import Target, find_board, find_targets
from fp4sub.cli import options, output
from fp4sub.errors import InputError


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
) -> None:
    """Write a board's submission for each of its runners, and keep it as a version.

    Example: fp4sub render grouped-gemm --gpu H100 --set stages=4
    """
    from fp4sub.checks.gate import insist_on_rules
    from fp4sub.cli.subject import every_target, history_of, render_here

    options.one_board_or_all(board, everything, shapes)
    if shapes and not sweep:
        raise InputError("a submission serves every shape, so --shape goes only with --sweep.")
    if settings and sweep:
        raise InputError("a sweep starts from the table's own rows. Edit them in place of --set.")
    if everything and stdout:
        raise InputError("--stdout prints one file. Name a board in place of --all.")
    if board:
        targets = [find_board(board).target(gpu)] if gpu else find_targets(board)
    else:
        targets = every_target(gpu)
    targets = targets[:1] if stdout else targets
    if sweep:
        _write_sweeps(targets, shapes or [], None if stdout else out)
        return
    submissions = render_here(targets, settings)
    histories = [history_of(submission.target, out) for submission in submissions]
    pairs = list(zip(submissions, histories, strict=True))
    insist_on_rules([each for each, kept in pairs if not kept.is_published(each.text.encode())])

    note = output.printable(" ".join(settings or []))
    for submission, history in pairs:
        if stdout:
            output.print_bytes(submission.text.encode())
            continue
        version, new = history.publish(submission.text.encode(), note)
        output.notice(
            f"{submission.target}: version {version.number}{'' if new else ', as before'}"
        )
        print(history.current)


def _write_sweeps(targets: list[Target], specs: list[str], out: Path | None) -> None:
    """One for each architecture. A sweep is never uploaded, so the server's rules do not apply."""
    from fp4sub.cli.subject import history_of, mention_overrides
    from fp4sub.files import write_atomically
    from fp4sub.sources import Sources
    from fp4sub.tuning.plans import plans_for
    from fp4sub.tuning.sweep import render_sweep

    sources = Sources()
    for _, (target, *_) in groupby(targets, lambda target: (target.board, target.gpu)):
        content = render_sweep(plans_for(target, specs, sources), sources).encode()
        if out is None:
            output.print_bytes(content)
        else:
            write_atomically(path := history_of(target, out).current.with_name("sweep.py"), content)
            print(path)
    mention_overrides(sources)
