"""What each leaderboard is: runners, shapes and limits."""

from fp4sub.boards import dual_gemm, gemm, gemv, grouped_gemm, mxfp4_mm
from fp4sub.boards.board import Board, Target
from fp4sub.boards.gpus import Gpu
from fp4sub.boards.shapes import Shape
from fp4sub.errors import InputError, unknown

__all__ = ["BOARDS", "Board", "Gpu", "Shape", "Target", "find_board", "find_targets"]

BOARDS = (grouped_gemm.BOARD, dual_gemm.BOARD, gemm.BOARD, gemv.BOARD, mxfp4_mm.BOARD)


def find_board(name: str) -> Board:
    """The board with this short or official name, in any letter case."""
    for board in BOARDS:
        if name.lower() in (board.name, *board.leaderboards.values()):
            return board
    raise InputError(unknown("board", name, (board.name for board in BOARDS)))


def find_targets(name: str) -> list[Target]:
    """The listed runners of a board. An official name selects that leaderboard's alone."""
    targets = find_board(name).targets
    return [target for target in targets if target.leaderboard == name.lower()] or targets
