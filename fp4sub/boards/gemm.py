from datetime import date

from fp4sub.boards.board import Board
from fp4sub.boards.shapes import single

BOARD = Board(
    name="gemm",
    summary="C = A B^T, from NVFP4 to fp16",
    leaderboards={"NVIDIA": "nvfp4_gemm"},
    kernels={"B200": ("tcgen05",), "H100": ("wgmma",)},
    deadline=date(2025, 12, 21),
    tolerance=1e-3,
    calls_per_sample=50,
    keeps_outputs=True,
    ranked=(
        single(128, 7168, 16384),
        single(128, 4096, 7168),
        single(128, 7168, 2048),
    ),
    tests=(
        single(128, 256, 256),
        single(128, 1536, 7168),
        single(128, 3072, 1536),
        single(256, 7168, 256),
        single(256, 7168, 2048),
        single(2304, 4608, 7168),
        single(384, 7168, 2304),
        single(512, 512, 7168),
        single(512, 4096, 512),
        single(512, 1536, 7168),
    ),
)
