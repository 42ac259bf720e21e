from datetime import date

from fp4sub.boards.board import Board
from fp4sub.boards.shapes import single

BOARD = Board(
    name="mxfp4-mm",
    summary="C = mxfp4(A) B^T, from bf16 and MXFP4 to bf16",
    leaderboards={"MI355X": "amd-mxfp4-mm"},
    kernels={"MI355X": ("triton", "hip"), "H100": ("triton", "mma", "wgmma")},
    format="mxfp4",
    deadline=date(2026, 4, 7),
    tolerance=1e-2,
    calls_per_sample=1,
    new_inputs_per_sample=True,
    n_multiple=16,
    k_multiple=64,
    a_bytes=2,
    b_bytes=1 / 2 + 1 / 32,
    ranked=(
        single(4, 2880, 512),
        single(16, 2112, 7168),
        single(32, 4096, 512),
        single(32, 2880, 512),
        single(64, 7168, 2048),
        single(256, 3072, 1536),
    ),
    tests=(
        single(8, 2112, 7168),
        single(16, 3072, 1536),
        single(64, 3072, 1536),
        single(256, 2880, 512),
    ),
)
