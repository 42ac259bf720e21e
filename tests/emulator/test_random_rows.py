"""Any legal row gives right values on any legal shape, under every schedule."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fp4sub.boards import find_board
from fp4sub.boards.shapes import grouped, single
from fp4sub.emulator.reports import SCHEDULES
from fp4sub.kernels.gemv import Gemv
from fp4sub.kernels.tcgen05 import Tcgen05
from tests.emulator.emulation import Emulated, with_one_row

ROWS_PER_BOARD = 8  # each costs a build
SHAPES_PER_ROW = 12

# Where the table allows more, these make for short rings and for many tiles in each CTA.
NARROWED = {
    "stages": range(1, 7),
    "scale_stages": range(5),
    "gate_lead": range(4),
    "max_groups": (1, 2, 3, 8),
    "max_ctas": (0, 1, 2, 3, 4, 8, 16),
    "split_k": (1, 1, 2, 3, 4, 7),
}


def legal_rows(board):
    rng, target = random.Random(board), find_board(board).target("B200")
    kernel = Gemv if board == "gemv" else Tcgen05
    while True:
        row = kernel(
            **{key: rng.choice(NARROWED.get(key, legal)) for key, legal in kernel.choices.items()}
        )
        if not row.first_broken_limit(target):
            yield row


def _varied_rows(board):
    """Each is the one of several draws that has the most values which no earlier row has."""
    draws, seen = legal_rows(board), set()
    for _ in range(ROWS_PER_BOARD):
        drawn = (next(draws) for _ in range(4))
        row = max(drawn, key=lambda row: len(row.settings.items() - seen))
        seen |= row.settings.items()
        yield row


ROWS = {board: list(_varied_rows(board)) for board in ("grouped-gemm", "dual-gemm", "gemm", "gemv")}


def multiples(step, most):
    return st.integers(1, most // step).map(lambda count: count * step)


def shapes(board):
    n, k = multiples(8, 720), multiples(256, 2048)
    if board == "gemv":
        return st.builds(
            single, st.integers(1, 600), st.just(1), multiples(64, 20_000), st.integers(1, 3)
        )
    if board == "grouped-gemm":
        groups = st.lists(st.tuples(st.integers(0, 600), n, k), min_size=1, max_size=5)
        return groups.map(lambda sizes: grouped(*zip(*sizes, strict=True)))
    return st.builds(single, st.integers(1, 700), n, k)


@pytest.mark.parametrize(
    ("board", "row"), [(board, row) for board, rows in ROWS.items() for row in rows]
)
def test_a_random_row_passes_on_random_shapes(board, row):
    submission = Emulated(board, with_one_row(board, row))

    @settings(max_examples=SHAPES_PER_ROW)
    @given(shapes(board))
    def check(shape):
        submission.check(shape, stress=True)

    check()


def test_the_random_rows_vary_every_key():
    gemms = [row for board, rows in ROWS.items() if board != "gemv" for row in rows]
    for rows in gemms, ROWS["gemv"]:
        assert all(len({getattr(row, key) for row in rows}) > 1 for key in rows[0].choices)
    kinds = {(row.swap, row.cta_group, row.split_k > 1) for row in gemms}
    assert len(kinds) == 8


@pytest.mark.parametrize("cta_group", [1, 2])
def test_phases_carry_over_many_tiles_of_fewer_steps_than_stages(cta_group):
    row = Tcgen05(cta_group=cta_group, block_m=64, block_n=128 * cta_group, stages=5)
    submission = Emulated("gemm", with_one_row("gemm", replace(row, max_ctas=cta_group)))
    for k in 256, 512, 768:
        submission.check(f"m: 300; n: 1000; k: {k}", stress=True)


def test_split_k_gives_the_same_bits_under_every_schedule():
    submission = Emulated("gemm", with_one_row("gemm", Tcgen05(split_k=4, stages=3)))
    shape = "m: 100; n: 264; k: 4096"
    first, *others = (submission.call(shape, name, "full-range").returned for name in SCHEDULES)
    assert all(first.equal(other) for other in others)
