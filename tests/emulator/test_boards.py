"""The shipped B200 submissions give right values. tests/cli/test_test.py has the grouped GEMM's."""

import pytest

from fp4sub.boards import find_board
from fp4sub.kernels.tcgen05 import Tcgen05
from tests.emulator.emulation import Emulated, shipped, with_one_row

GEMMS = "grouped-gemm", "dual-gemm", "gemm"
OTHERS = "dual-gemm", "gemm", "gemv"
STRESSED_FLOPS = 10**10


@pytest.mark.parametrize(
    ("board", "shape"),
    [
        pytest.param(board, shape, id=f"{board.name}-{board.label(shape)}")
        for board in map(find_board, OTHERS)
        for shape in board.tests + board.ranked
    ],
)
def test_a_shape_of_the_board_passes_and_a_small_one_under_every_schedule(board, shape):
    small = shape in board.tests and board.flops(shape) < STRESSED_FLOPS
    shipped(board.name).check(shape, stress=small)


@pytest.mark.parametrize("board", GEMMS)
@pytest.mark.parametrize("m", [1, 8, 200, 1000])
def test_a_gemm_shape_in_no_table_passes(board, m):
    for n in 128, 384, 2880:
        for k in 256, 2304:
            shipped(board).check(f"m: {m}; n: {n}; k: {k}", stress=m * n * k < 10**9)


@pytest.mark.parametrize("m", [1, 8, 200, 1000])
def test_a_gemv_shape_in_no_table_passes(m):
    for k in 64, 256, 2304:
        for l in 1, 3:
            shipped("gemv").check(f"m: {m}; k: {k}; l: {l}", stress=True)


def test_empty_groups_and_more_groups_than_one_launch_takes_pass():
    sizes = [group % 4 * 11 for group in range(90)]
    shape = f"m: {sizes}; n: 72; k: 256"
    shipped("grouped-gemm").check(shape)
    limited = Emulated("grouped-gemm", with_one_row("grouped-gemm", Tcgen05(max_groups=8)))
    limited.check(shape)
    assert limited.counts(shape).launches > 1
