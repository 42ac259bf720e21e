"""Seeded random rows that break no limit, and files made of them."""

import random
from itertools import islice
from pathlib import Path

from fp4sub.boards import find_board
from fp4sub.kernels import KERNELS
from fp4sub.render import render_table
from fp4sub.sources import Sources
from fp4sub.tables import Row, Span, Table

FIXED = Sources(Path(__file__).parents[1] / "release")  # tables that no retuning changes

# Drawn from their whole ranges, these would hardly ever be legal together.
NARROWED = {
    "stages": range(1, 7),
    "scale_stages": range(5),
    "gate_lead": range(4),
    "max_groups": (1, 1, 2, 3, 8),
    "max_ctas": (0, 0, 1, 2, 3, 4, 8, 16),
    "split_k": (1, 1, 1, 2, 3, 4, 7),
    "share_k": (1, 1, 1, 2, 3, 8),
    "own_steps": (0, 0, 0, 1, 3, 9),
    "wide_stages": (2, 3),
}


def legal_rows(board, gpu, count, kernel=None):
    """Of the kernel with that name, or else of the board's last."""
    target = find_board(board).target(gpu)
    rng, kernel = random.Random(f"{board} {gpu}"), KERNELS[kernel or target.board.kernels[gpu][-1]]

    def draws():
        while True:
            keys = kernel.choices.items()
            yield kernel(**{key: rng.choice(NARROWED.get(key, legal)) for key, legal in keys})

    return list(islice((row for row in draws() if not row.first_broken_limit(target)), count))


def table_of(*configs):
    """The last serves every shape but those whose m is the number of another."""
    rows = [Row({"m": Span(i, i)}, config, "", "a test") for i, config in enumerate(configs, 1)]
    return Table((*rows[:-1], Row({}, configs[-1], "", "a test")))


def rendered(board, gpu, *configs):
    return render_table(find_board(board).target(gpu), table_of(*configs), Sources())
