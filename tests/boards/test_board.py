from statistics import geometric_mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fp4sub.boards import BOARDS, find_board, find_targets
from fp4sub.boards.gpus import H100
from fp4sub.boards.shapes import grouped, single
from fp4sub.errors import InputError


@pytest.mark.parametrize("board", BOARDS, ids=lambda board: board.name)
def test_a_boards_own_shapes_read_back_from_their_specs(board):
    for shape in board.ranked + board.tests:
        assert board.shape(board.spec(shape)) == shape


@given(st.permutations(["m: [80, 0]", "N:4096", " k : (256,512,)", "g: 2", "seed: 7", "l: 1", ""]))
def test_a_shape_may_be_typed_in_any_order_case_and_spacing(parts):
    assert find_board("grouped-gemm").shape(";".join(parts)) == grouped([80, 0], 4096, [256, 512])


def test_a_gemv_shape_needs_no_n():
    assert find_board("gemv").shape("m: 5; k: 64; l: 3") == single(5, 1, 64, l=3)


@pytest.mark.parametrize(
    ("board", "spec", "message"),
    [
        ("gemm", "m: 1; n: 8", "lacks k"),
        ("gemm", "m: 0; n: 8; k: 256", "m must be at least 1"),
        ("gemm", "m: 1; n: 12; k: 256", "n must be a positive multiple of 8, not 12"),
        ("gemm", "m: 1; n: 8; k: 64", "k must be a positive multiple of 256, not 64"),
        ("gemm", "m: 1; n: 8; k: 256; l: 2", "l must be 1"),
        ("gemm", "m: [1, 2]; n: 8; k: 256", "it has no groups"),
        ("gemm", "m: 1; m: 2; n: 8; k: 256", "gives m twice"),
        ("gemm", "128x256x256", "Write it like"),
        ("gemm", "m: 1; n: 8; kk: 256", "Did you mean k"),
        ("grouped-gemm", "m: [1, 2]; n: [8, 8, 8]; k: 256", "disagree on the number of groups"),
        ("mxfp4-mm", "m: 1; n: 8; k: 64", "multiple of 16"),
    ],
)
def test_a_bad_shape_is_refused_with_its_rule(board, spec, message):
    with pytest.raises(InputError, match=message):
        find_board(board).shape(spec)


@pytest.mark.parametrize(
    ("name", "gpu", "leaderboard", "runner"),
    [
        ("grouped-gemm", "nvidia", "nvfp4_group_gemm", "NVIDIA"),
        ("dual-gemm", "b200", "modal_nvfp4_dual_gemm", "B200"),
        ("dual-gemm", "NVIDIA", "nvfp4_dual_gemm", "NVIDIA"),
        ("NVFP4_GEMM", "B200", "nvfp4_gemm", "NVIDIA"),
        ("mxfp4-mm", "H200", "amd-mxfp4-mm", "H100"),
    ],
)
def test_a_gpu_chooses_the_leaderboard_and_the_runner(name, gpu, leaderboard, runner):
    target = find_board(name).target(gpu)
    assert (target.leaderboard, target.runner) == (leaderboard, runner)


def test_an_official_name_chooses_its_own_runner():
    assert [target.runner for target in find_targets("modal_nvfp4_dual_gemm")] == ["B200"]


@pytest.mark.parametrize(("typed", "meant"), [("gem", "gemm"), ("nvfp4_gem", "nvfp4_gemm")])
def test_a_mistyped_board_gets_a_suggestion(typed, meant):
    with pytest.raises(InputError, match=f"Did you mean {meant}\\?"):
        find_board(typed)


def test_a_gpu_of_another_architecture_is_refused():
    with pytest.raises(InputError, match="Choose from: NVIDIA, H100"):
        find_board("gemv").target("MI355X")


@pytest.mark.parametrize(
    ("name", "microseconds"),
    {"grouped-gemm": 24.6, "dual-gemm": 40.0, "gemm": 11.8, "gemv": 22.0, "mxfp4-mm": 1.9}.items(),
)
def test_the_floor_is_the_roofline(name, microseconds):
    board = find_board(name)
    floor = geometric_mean(board.floor_seconds(shape, H100) for shape in board.ranked)
    assert round(floor * 1e6, 1) == microseconds
