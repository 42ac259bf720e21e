"""The Hopper kernels, on the GPU."""

import pytest
import torch

from fp4sub.boards import BOARDS, find_board
from fp4sub.harness.backends import backend_for
from fp4sub.harness.jobs import Job
from fp4sub.harness.problems import mxfp4_mm, problem_for
from fp4sub.harness.testing import Tester as ShapeTester
from fp4sub.kernels.mma import Mma
from fp4sub.kernels.wgmma import Wgmma
from tests.kernels.mxfp4_quantisers import WIDTH, every_value
from tests.kernels.rows import legal_rows, rendered

pytestmark = pytest.mark.gpu

_GEMM_SHAPES = [
    "m: 1; n: 8; k: 256",
    "m: 8; n: 128; k: 2304",
    "m: 200; n: 2880; k: 2304",
    "m: 1000; n: 384; k: 256",
    "m: 333; n: 5000; k: 768",
    "m: 1101; n: 136; k: 25600",  # in bands, if there is a copy of A
]
AWKWARD_SHAPES = {
    "grouped-gemm": [
        "m: [0, 0]; n: 8; k: 256",
        "m: [1, 0, 300, 77]; n: [8, 16, 2888, 520]; k: [256, 256, 1280, 4096]",
        f"m: {list(range(0, 180, 3))}; n: 264; k: 512",
    ],
    "dual-gemm": _GEMM_SHAPES,
    "gemm": _GEMM_SHAPES,
    "gemv": ["m: 1; k: 64", "m: 131; k: 16448; l: 3", "m: 1000; k: 2304; l: 2"],
    "mxfp4-mm": [
        "m: 1; n: 16; k: 64",
        "m: 5; n: 2896; k: 320",
        "m: 300; n: 208; k: 7232",
        "m: 1101; n: 48; k: 25664",
    ],
}

DEQUANTISERS = {
    "per CTA": {},
    "fused": {"own_steps": 1},
    "pre-pass": {"widening_warps": 0},
}


@pytest.fixture
def load(tmp_path):
    def load(board, config):
        path = tmp_path / "submission.py"
        path.write_text(rendered(board, "H100", config))
        job = Job(path=path, target=find_board(board).target("H100"), shapes=())
        backend = backend_for(job)
        backend.load(path)
        return ShapeTester(job, backend)

    return load


@pytest.mark.parametrize("index", range(8))
@pytest.mark.parametrize(
    ("board", "kernel"),
    [(b.name, kernel) for b in BOARDS for kernel in b.kernels["H100"] if kernel != "triton"],
)
def test_a_random_row_is_right_on_awkward_shapes(load, board, kernel, index):
    tester = load(board, legal_rows(board, "H100", index + 1, kernel)[-1])
    for spec in AWKWARD_SHAPES[board]:
        verdicts = tester.verdicts(find_board(board).shape(spec))
        assert [(v.shape, v.failure) for v in verdicts if v.failure] == []


@pytest.mark.parametrize(
    "config", [Mma(block_m=8, block_n=16), Wgmma(block_m=8, step_m=8)], ids=str
)
def test_more_tiles_than_a_grid_has_rows_are_right(load, config):
    verdicts = load("mxfp4-mm", config).verdicts(
        find_board("mxfp4-mm").shape("m: 1; n: 2097152; k: 64")
    )
    assert [verdict.failure for verdict in verdicts] == [None, None]


def test_mma_is_right_with_any_number_of_its_slices(load):
    tester, board = load("mxfp4-mm", Mma(block_n=48, warps=4, split_k=8)), find_board("mxfp4-mm")
    for slices in range(1, 9):
        verdicts = tester.verdicts(board.shape(f"m: 13; n: 80; k: {512 * slices}"))
        assert [(v.shape, v.failure) for v in verdicts if v.failure] == []


@pytest.mark.parametrize("dequantiser", DEQUANTISERS)
@pytest.mark.parametrize("division", [{"split_k": 3}, {"share_k": 8}], ids=str)
def test_no_call_sees_what_an_earlier_one_left_in_memory(load, division, dequantiser):
    config = Wgmma(step_m=64, **division, **DEQUANTISERS[dequantiser])
    board, kernel = find_board("gemm"), load("gemm", config).backend.kernel
    shape, rng = board.shape("m: 200; n: 2880; k: 4096"), torch.Generator("cuda").manual_seed(0)
    shapes = shape, board.shape("m: 24; n: 1024; k: 8192"), shape
    inputs = [problem_for(board).generate(each, "full-range", rng) for each in shapes]
    first = [kernel(data).clone() for data in inputs]
    # Each set of inputs meets the epoch that another had, after many calls that write elsewhere.
    for index in ([0] + [1] * 254 + [2] + [1] * 254) * 2 + [0, 2] * 300:
        assert torch.equal(kernel(inputs[index]), first[index])


@pytest.mark.parametrize(
    "config",
    [Mma(), *(Wgmma(block_m=64, step_m=64, **keys) for keys in DEQUANTISERS.values())],
    ids=["in registers", *DEQUANTISERS],
)
def test_every_value_is_quantised_exactly(load, config):
    """Times the identity, C is A as quantised. A row that rounds up to 2^128 has no bf16."""
    a = every_value().cuda()
    wanted = mxfp4_mm.quantise(a).dequantise(torch.float64).to(torch.bfloat16)
    a, wanted = (matrix[wanted.isfinite().all(1)] for matrix in (a, wanted))
    identity = torch.eye(WIDTH, dtype=torch.bfloat16, device="cuda")
    got = load("mxfp4-mm", config).backend.kernel(mxfp4_mm.arguments(a, identity))
    assert len(a) > 8000
    assert int((got != wanted).sum()) == 0
