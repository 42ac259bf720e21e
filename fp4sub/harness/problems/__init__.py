"""Each board's inputs and float64 reference, in a module named after the board."""

import importlib

from fp4sub.boards import Board
from fp4sub.harness.problems.problem import Problem


def problem_for(board: Board) -> Problem:
    problem: Problem = importlib.import_module(f"{__name__}.{board.module}").PROBLEM
    return problem
