"""What each leaderboard is: runners, shapes and limits. Any module here may define a `BOARD`."""

from importlib import import_module
from pkgutil import iter_modules

from fp4sub.boards.board import Board, Target
from fp4sub.boards.gpus import Gpu
from fp4sub.boards.shapes import Shape
from fp4sub.errors import InputError, unknown

__all__ = ["BOARDS", "Board", "Gpu", "Shape", "Target", "find_board", "find_targets"]

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
BOARDS: tuple[Board, ...] = tuple(each.BOARD for each in _MODULES if hasattr(each, "BOARD"))


def find_board(name: str) -> Board:
    """The board with this short or official name, in any letter case."""
    boards = {board.name: board for board in BOARDS}
    boards |= {official: board for board in BOARDS for official in board.leaderboards.values()}
    if name.lower() not in boards:
        raise InputError(unknown("board", name, boards))
    return boards[name.lower()]


def find_targets(name: str) -> list[Target]:
    """The listed runners of a board. An official name selects that leaderboard's alone."""
    targets = find_board(name).targets
    return [target for target in targets if target.leaderboard == name.lower()] or targets
