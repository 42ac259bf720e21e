"""What each leaderboard is: runners, shapes and limits. Any module here may define a `BOARD`."""

import re
from importlib import import_module
from pkgutil import iter_modules

from fp4sub.boards import project
from fp4sub.boards.board import Board, Target
from fp4sub.boards.gpus import RUNNERS, Gpu
from fp4sub.boards.leaderboard import Destination, Leaderboard
from fp4sub.boards.shapes import Shape
from fp4sub.errors import InputError, unknown

__all__ = [
    "BOARDS",
    "BY_NAME",
    "Board",
    "Destination",
    "Gpu",
    "Leaderboard",
    "Shape",
    "Target",
    "any_board",
    "every_board",
    "find_board",
    "find_targets",
    "is_board",
    "unknown_leaderboard",
]

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
BOARDS: tuple[Board, ...] = tuple(each.BOARD for each in _MODULES if hasattr(each, "BOARD"))
BY_NAME = {name: b for b in BOARDS for name in (b.name, *b.leaderboards.values())}

_LEADERBOARD = re.compile(r"\w[\w.-]{0,99}", re.ASCII)  # it becomes the name of a folder


def every_board() -> list[Board]:
    return [*BOARDS, *map(find_board, sorted(project.definitions().keys() - BY_NAME))]


def is_board(name: str) -> bool:
    return name.lower() in BY_NAME or name.lower() in project.definitions()


def find_board(name: str) -> Board:
    """The package's or the project's board with this short or official name, in any letter case."""
    if name.lower() in BY_NAME:
        return BY_NAME[name.lower()]
    if name.lower() not in (own := project.definitions()):
        raise InputError(unknown("board", name, [*BY_NAME, *own]))
    return project.read_board(own[name.lower()], BY_NAME)


def any_board(name: str) -> Leaderboard:
    """The package's board, or else a leaderboard that may run anywhere and have any cases."""
    if name.lower() in BY_NAME:
        return BY_NAME[name.lower()]
    if not _LEADERBOARD.fullmatch(name):
        raise InputError(
            f"{name!r} is no leaderboard's name, which has letters, digits, _ . and -."
        )
    return Leaderboard(name=name, leaderboards=dict.fromkeys(RUNNERS, name))


def unknown_leaderboard(name: str) -> str:
    """What to say of a board that is not one of `BOARDS`."""
    from difflib import get_close_matches

    official = {each for board in BOARDS for each in board.leaderboards.values()}
    nearest = get_close_matches(name.lower(), official, n=1, cutoff=0.8)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    return (
        f"fp4sub does not know the leaderboard {name}, nor its runners, deadline and cases.{hint}"
    )


def find_targets(name: str) -> list[Target]:
    """The listed runners of a board. An official name selects that leaderboard's alone."""
    targets = find_board(name).targets
    return [target for target in targets if target.leaderboard == name.lower()] or targets
