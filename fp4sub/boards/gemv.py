from datetime import date

from fp4sub.boards.board import Board
from fp4sub.boards.shapes import single

BOARD = Board(
    name="gemv",
    summary="c = A b for each batch, from NVFP4 to fp16",
    leaderboards={"NVIDIA": "nvfp4_gemv"},
    kernels={"B200": ("gemv",), "H100": ("gemv",)},
    deadline=date(2025, 11, 29),
    tolerance=1e-3,
    calls_per_sample=1,
    new_inputs_per_sample=True,
    dimensions="mkl",
    n_multiple=1,
    k_multiple=64,
    ranked=(
        single(7168, 1, 16384, l=1),
        single(4096, 1, 7168, l=8),
        single(7168, 1, 2048, l=4),
    ),
    tests=(
        single(128, 1, 256, l=1),
        single(128, 1, 1536, l=1),
        single(128, 1, 3072, l=1),
        single(256, 1, 7168, l=1),
        single(2432, 1, 4608, l=2),
        single(384, 1, 7168, l=2),
        single(512, 1, 512, l=2),
        single(512, 1, 4096, l=2),
        single(512, 1, 1536, l=2),
    ),
)
