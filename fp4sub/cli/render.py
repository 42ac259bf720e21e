"""`fp4sub render`."""

from pathlib import Path
from typing import Annotated

import typer

from fp4sub.boards import BOARDS, find_board, find_targets
from fp4sub.boards.gpus import H100
from fp4sub.cli import options
from fp4sub.errors import InputError


def render(
    board: Annotated[str | None, typer.Argument(help="A name from `fp4sub list`.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every board and GPU.")] = False,
    gpu: options.GpuName = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("out"),
    stdout: Annotated[bool, typer.Option("--stdout", help="Print the file instead.")] = False,
    settings: options.Settings = None,
) -> None:
    """Write a board's submission for each of its runners.

    Example: fp4sub render grouped-gemm --gpu H100 --set stages=4
    """
    from fp4sub.cli.subject import render_here
    from fp4sub.files import write_atomically

    if everything == bool(board):
        raise InputError("name one board, or pass --all.")
    if board:
        targets = [find_board(board).target(gpu)] if gpu else find_targets(board)
    else:
        targets = [t for b in BOARDS for t in (*b.targets, b.target(H100.name))]
        targets = [target for target in targets if target.gpu.name in target.board.kernels]
    for submission in render_here(targets[:1] if stdout else targets, settings):
        if stdout:
            print(submission.text, end="")
            continue
        path = out / submission.target.leaderboard / submission.target.runner / "submission.py"
        write_atomically(path, submission.text.encode())
        print(path)
