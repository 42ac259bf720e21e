from datetime import date

from fp4sub.boards.board import Board
from fp4sub.boards.shapes import grouped

BOARD = Board(
    name="grouped-gemm",
    summary="C = A B^T for each group, from NVFP4 to fp16",
    leaderboards={"B200": "nvfp4_group_gemm", "NVIDIA": "nvfp4_group_gemm"},
    kernels={"B200": ("tcgen05",), "H100": ("wgmma",)},
    deadline=date(2026, 2, 21),
    tolerance=1e-3,
    calls_per_sample=15,
    keeps_outputs=True,
    dimensions="gmnk",
    ranked=(
        grouped([80, 176, 128, 72, 64, 248, 96, 160], 4096, 7168),
        grouped([40, 76, 168, 72, 164, 148, 196, 160], 7168, 2048),
        grouped([192, 320], 3072, 4096),
        grouped([128, 384], 4096, 1536),
    ),
    tests=(
        grouped([96, 128], [128, 256], [256, 512]),
        grouped([256, 72], [512, 384], 256),
        grouped([128, 128], [128, 256], [512, 256]),
        grouped([80, 128, 256], [384, 256, 128], [256, 512, 256]),
        grouped([64, 72, 96], [128, 384, 512], [512, 512, 256]),
        grouped([64, 256, 128], [768, 128, 256], [512, 256, 512]),
        grouped([128, 128, 64], [256, 512, 512], [768, 256, 768]),
        grouped([128, 128, 128, 128], 128, [512, 256, 512, 256]),
        grouped([40, 56, 384, 512], [512, 384, 256, 128], 256),
        grouped([512, 384, 256, 128], 256, [512, 768, 512, 768]),
    ),
)
