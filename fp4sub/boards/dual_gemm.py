from datetime import date

from fp4sub.boards.board import Board
from fp4sub.boards.shapes import single

BOARD = Board(
    name="dual-gemm",
    summary="C = silu(A B1^T) * (A B2^T), from NVFP4 to fp16",
    leaderboards={"NVIDIA": "nvfp4_dual_gemm", "B200": "modal_nvfp4_dual_gemm"},
    kernels={"B200": ("tcgen05",), "H100": ("wgmma",)},
    deadline=date(2026, 1, 20),
    tolerance=1e-3,
    calls_per_sample=50,
    keeps_outputs=True,
    products=2,
    ranked=(
        single(256, 4096, 7168),
        single(512, 4096, 7168),
        single(256, 3072, 4096),
        single(512, 3072, 7168),
    ),
    tests=(
        single(1536, 512, 7168),
        single(256, 512, 256),
        single(3072, 1024, 1536),
        single(7168, 1024, 256),
        single(7168, 2304, 2048),
        single(4608, 384, 7168),
        single(7168, 384, 2304),
        single(512, 768, 7168),
        single(4096, 768, 512),
    ),
)
