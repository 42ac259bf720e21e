import pytest

from fp4sub.boards import find_board
from fp4sub.errors import InputError
from fp4sub.explain import explain
from fp4sub.explain.work import Work, assign_to_sms
from fp4sub.kernels.wgmma import Wgmma
from fp4sub.render import render
from fp4sub.sources import Sources
from fp4sub.tables import load_table
from tests.emulator.emulation import Emulated
from tests.kernels.rows import FIXED, legal_rows, rendered, table_of

# The busiest SM's bytes and MMA FLOPs on each ranked shape, as the emulator counts them for the
# programs that docs/kernels.md names.
RECORDS = {
    "grouped-gemm": [
        (2_408_448, 704_643_072),
        (1_089_536, 469_762_048),
        (458_752, 134_217_728),
        (172_032, 50_331_648),
    ],
    "dual-gemm": [
        (860_160, 234_881_024),
        (1_089_536, 469_762_048),
        (491_520, 134_217_728),
        (1_089_536, 469_762_048),
    ],
    "gemm": [(1_179_648, 268_435_456), (401_408, 58_720_256), (229_376, 33_554_432)],
    "gemv": [(903_168, 0), (1_342_656, 0), (345_600, 0)],
}
RAGGED = {
    "grouped-gemm": "m: [200, 0, 7, 321]; n: [392, 8, 136, 264]; k: [512, 256, 1280, 256]",
    "dual-gemm": "m: 321; n: 392; k: 768",
    "gemm": "m: 321; n: 392; k: 768",
    "gemv": "m: 321; k: 2368; l: 2",
}


def explained(board, shape, table=None, gpu="B200"):
    target = find_board(board).target(gpu)
    shape = target.board.shape(shape) if isinstance(shape, str) else shape
    return explain(target, table or load_table(target, FIXED, {}), shape, Sources(), {})


def assert_agree(explanation, counts):
    assert {name: getattr(explanation, name) for name in vars(counts)} == {
        name: getattr(counts, name) for name in vars(counts)
    }


@pytest.mark.parametrize("board", RECORDS)
def test_the_counts_of_a_whole_table_are_the_emulators(board):
    submission = Emulated(board, render(find_board(board).target("B200"), FIXED, {}).text)
    for shape in find_board(board).ranked[-1], RAGGED[board]:
        assert_agree(explained(board, shape), submission.counts(shape))


@pytest.mark.parametrize("board", RECORDS)
@pytest.mark.parametrize("index", range(3))
def test_the_counts_of_a_random_row_are_the_emulators(board, index):
    row = legal_rows(board, "B200", index + 1)[-1]
    counts = Emulated(board, rendered(board, "B200", row)).counts(RAGGED[board])
    assert_agree(explained(board, RAGGED[board], table_of(row)), counts)


@pytest.mark.parametrize("board", RECORDS)
def test_no_ranked_shape_gives_its_busiest_sm_more_than_the_record_does(board):
    for shape, (loaded, flops) in zip(find_board(board).ranked, RECORDS[board], strict=True):
        ours = explained(board, shape)
        assert ours.launches == 1
        assert ours.busiest_sm_bytes_loaded <= loaded
        assert ours.busiest_sm_mma_flops <= flops


def test_a_cta_goes_to_the_sm_that_has_loaded_the_least():
    sms = assign_to_sms([Work(size) for size in (5, 1, 1, 1, 9)], 2)
    assert sorted(sm.bytes_loaded for sm in sms) == [5, 12]


def test_padding_and_the_catch_all_are_reported():
    explanation = explained("gemm", "m: 200; n: 256; k: 256")
    assert explanation.catch_all
    assert explanation.padding == pytest.approx(1 - 200 / 208)
    assert not explained("gemm", "m: 8; n: 256; k: 256").catch_all


def test_groups_without_tokens_make_no_launch():
    assert explained("grouped-gemm", "m: [0, 0]; n: 8; k: 256").launches == 0


@pytest.mark.parametrize(("gpu", "launches"), [("MI355X", 2), ("H100", 1)])
def test_an_mxfp4_kernel_loads_all_of_its_inputs(gpu, launches):
    explanation = explained("mxfp4-mm", "m: 16; n: 2112; k: 7168", gpu=gpu)
    assert explanation.launches == launches
    assert explanation.bytes_loaded > explanation.least_bytes
    assert explanation.mma_flops >= 2 * 16 * 2112 * 7168


@pytest.mark.parametrize(("board", "first_bytes"), [("gemm", 9 / 16), ("mxfp4-mm", 2)])
def test_tokens_that_a_pre_pass_dequantises_are_read_twice(board, first_bytes):
    shape, table = "m: 128; n: 128; k: 1024", table_of(Wgmma(step_m=128, widening_warps=0))
    explanation = explained(board, shape, table, "H100")
    weights = 9 / 16
    assert explanation.launches == 2
    assert explanation.bytes_loaded == 128 * 1024 * (first_bytes + 2 + weights)


def test_tokens_with_fused_dequantisation_come_packed_for_the_first_steps():
    table = table_of(Wgmma(step_m=128, own_steps=3))
    explanation = explained("gemm", "m: 128; n: 128; k: 1024", table, "H100")
    packed, wide = 128 * 128 * 9 // 16, 128 * 128 * 2  # one step of an operand
    assert explanation.launches == 1
    assert explanation.bytes_loaded == (8 + 8 + 3) * packed + 5 * wide


def test_a_copy_of_a_that_l2_cannot_hold_is_made_in_bands():
    table, shape = table_of(Wgmma(step_m=128, own_steps=3)), "m: 4096; n: 256; k: 8192"
    explanation = explained("gemm", shape, table, "H100")
    assert (explanation.launches, explanation.padding) == (4, 0)


def test_a_shape_of_too_many_tiles_is_refused():
    with pytest.raises(InputError, match="counts at most 1,000,000"):
        explained("gemm", "m: 1000000; n: 1000000; k: 256")
