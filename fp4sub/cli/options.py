"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fp4sub.boards import BOARDS, project
from fp4sub.boards.gpus import GPUS
from fp4sub.errors import InputError


def board_names() -> list[str]:
    return [*(board.name for board in BOARDS), *project.definitions()]


def argument(metavar: str, text: str = "A name from `fp4sub list`.") -> Any:
    """One that may be a board. Where no name fits, the shell completes a file's."""
    return typer.Argument(metavar=metavar, help=text, autocompletion=board_names)


BoardName = Annotated[str, argument("BOARD")]
OptionalBoard = Annotated[str | None, argument("[BOARD]")]
BoardOrFile = Annotated[str, argument("BOARD|FILE", "A board to render, or anyone's submission.")]
GpuName = Annotated[
    str | None,
    typer.Option(
        "--gpu",
        help="A runner, such as B200, NVIDIA or H100.",
        metavar="GPU",
        autocompletion=lambda: list(GPUS),
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", help="Override a key in every row. Repeatable.", metavar="KEY=VALUE"),
]
Shapes = Annotated[
    list[str] | None,
    typer.Option("--shape", help="Like 'm: 256; n: 4096; k: 7168'. Repeatable.", metavar="SPEC"),
]
InPlace = Annotated[
    bool, typer.Option("--in-place", help="Tune the rows that serve the shapes; add none.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Of the inputs.", metavar="N")]
Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
Everything = Annotated[bool, typer.Option("--all", help="Every board and GPU.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Holds the submissions and their history.")]
FileBoard = Annotated[
    str | None,
    typer.Option(
        "--board",
        help="Overrides a file's own.",
        metavar="BOARD",
        autocompletion=board_names,
    ),
]

OUT = Path("out")


def one_board_or_all(board: str | None, everything: bool, shapes: list[str] | None) -> None:
    if everything == bool(board):
        raise InputError("name one board, or pass --all.")
    if everything and shapes:
        raise InputError("a shape belongs to one board. Name it in place of --all.")
