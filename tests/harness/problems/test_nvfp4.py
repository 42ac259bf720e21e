import math

import pytest
import torch

from fp4sub.boards import find_board
from fp4sub.harness.jobs import DISTRIBUTIONS
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import bits

MAGNITUDES = 0, 0.5, 1, 1.5, 2, 3, 4, 6


def generated(name, spec, distribution="full-range"):
    board, rng = find_board(name), torch.Generator().manual_seed(0)
    return problem_for(board).generate(board.shape(spec), distribution, rng)


def wanted(name, data):
    return [e.value for e in problem_for(find_board(name)).expected(data, with_allowance=False)]


def dot(a, sfa, row, b, sfb, column, batch=0):
    """One element at a time, straight from the format's definition."""

    def values(codes, scales, row):
        for index, byte in enumerate(codes.view(torch.uint8)[row, :, batch].tolist()):
            for code in byte % 16, byte // 16:
                scale = float(scales[row, index // 8, batch])
                yield (-1) ** (code // 8) * MAGNITUDES[code % 8] * scale

    return sum(x * y for x, y in zip(values(a, sfa, row), values(b, sfb, column), strict=True))


def test_gemm_is_a_times_b_transposed():
    a, b, sfa, sfb, *_ = data = generated("gemm", "m: 3; n: 8; k: 256")
    assert wanted("gemm", data)[0][2, 5, 0] == pytest.approx(dot(a, sfa, 2, b, sfb, 5), rel=1e-12)


def test_gemv_uses_the_first_row_of_each_batchs_b():
    a, b, sfa, sfb, *_, c = data = generated("gemv", "m: 3; k: 64; l: 2")
    assert (len(b), c.shape) == (128, (3, 1, 2))
    assert wanted("gemv", data)[0][1, 0, 1] == pytest.approx(dot(a, sfa, 1, b, sfb, 0, batch=1))


def test_dual_gemm_gates_the_second_product_by_the_first():
    a, b1, b2, sfa, sfb1, sfb2, *_ = data = generated("dual-gemm", "m: 3; n: 8; k: 256", "board")
    gate, up = dot(a, sfa, 1, b1, sfb1, 7), dot(a, sfa, 1, b2, sfb2, 7)
    assert wanted("dual-gemm", data)[0][1, 7, 0] == pytest.approx(gate / (1 + math.exp(-gate)) * up)


def test_each_group_has_its_own_sizes_and_product():
    data = generated("grouped-gemm", "m: [2, 0, 5]; n: [8, 8, 16]; k: [256, 256, 512]")
    matrices, scales, _, sizes = data
    (a, b, _), (sfa, sfb), values = matrices[2], scales[2], wanted("grouped-gemm", data)
    assert sizes == [(2, 8, 256, 1), (0, 8, 256, 1), (5, 16, 512, 1)]
    assert [value.shape for value in values] == [c.shape for _, _, c in matrices]
    assert values[2][4, 9, 0] == pytest.approx(dot(a, sfa, 4, b, sfb, 9))


def test_blocked_scales_lie_where_the_boards_put_them():
    a, _, plain, _, blocked, _, _ = generated("gemv", "m: 200; k: 192; l: 2")
    assert (a.shape, a.stride()) == ((200, 96, 2), (96, 1, 200 * 96))
    assert blocked.shape == (32, 4, 2, 4, 3, 2)
    storage = blocked.view(torch.uint8).as_strided((blocked.numel(),), (1,))
    r, g, b = torch.meshgrid(*map(torch.arange, plain.shape), indexing="ij")
    at = ((b * 2 + r // 128) * 3 + g // 4) * 512 + r % 32 * 16 + r % 128 // 32 * 4 + g % 4
    assert torch.equal(storage[at], plain.view(torch.uint8))


def test_full_range_inputs_have_every_code_and_most_scales_yet_fit_fp16():
    a, _, scales, *_ = data = generated("gemm", "m: 256; n: 256; k: 4096")
    assert len(a.view(torch.uint8).unique()) == 256
    assert len(scales.view(torch.uint8).unique()) > 120
    assert 1000 < wanted("gemm", data)[0].abs().max() < 60_000


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("gemv", "m: 8; k: 262144"),
        ("gemm", "m: 8; n: 8; k: 1048576"),
        ("dual-gemm", "m: 16; n: 16; k: 524288"),
        ("grouped-gemm", "m: [0, 4]; n: 8; k: [256, 262144]"),
    ],
)
def test_answers_fit_fp16_however_long_k_is(name, spec, distribution):
    board = find_board(name)
    case = problem_for(board).case(
        board.shape(spec), distribution, torch.Generator().manual_seed(0)
    )
    assert torch.equal(case.expected[-1].value, wanted(name, case.data)[-1])
    assert 100 < case.expected[-1].value.abs().max() <= 60_000


def test_inputs_that_fit_are_left_as_the_board_makes_them():
    board, spec = find_board("gemv"), "m: 8; k: 16384"
    case = problem_for(board).case(board.shape(spec), "board", torch.Generator().manual_seed(0))
    for ours, theirs in zip(case.data, generated("gemv", spec, "board"), strict=True):
        assert torch.equal(bits(ours), bits(theirs))


@pytest.mark.parametrize(
    ("name", "spec", "codes", "scales"),
    [("gemm", "m: 64; n: 8; k: 1024", 256, [0, 1, 2, 3]), ("gemv", "m: 64; k: 1024", 4, [0, 1, 2])],
)
def test_the_boards_own_inputs_are_as_narrow_as_the_boards_make_them(name, spec, codes, scales):
    a, _, sfa, *_ = generated(name, spec, "board")
    assert a.view(torch.uint8).unique().tolist() == list(range(codes))
    assert sfa.float().unique().tolist() == scales
