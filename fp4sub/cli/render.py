"""`fp4sub render`."""

from typing import Annotated

import typer

from fp4sub.boards import find_board, find_targets
from fp4sub.cli import options, output
from fp4sub.errors import InputError


def render(
    board: options.OptionalBoard = None,
    everything: options.Everything = False,
    gpu: options.GpuName = None,
    out: options.Out = options.OUT,
    stdout: Annotated[bool, typer.Option("--stdout", help="Print the file instead.")] = False,
    settings: options.Settings = None,
) -> None:
    """Write a board's submission for each of its runners, and keep it as a version.

    Example: fp4sub render grouped-gemm --gpu H100 --set stages=4
    """
    from fp4sub.checks.gate import insist_on_rules
    from fp4sub.cli.subject import every_target, history_of, render_here

    if everything == bool(board):
        raise InputError("name one board, or pass --all.")
    if everything and stdout:
        raise InputError("--stdout prints one file. Name a board in place of --all.")
    if board:
        targets = [find_board(board).target(gpu)] if gpu else find_targets(board)
    else:
        targets = every_target(gpu)
    submissions = render_here(targets[:1] if stdout else targets, settings)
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
