"""What nvcc makes of the CUDA kernels. Nothing here runs them."""

import re
import subprocess

import pytest

from fp4sub.boards import BOARDS, find_board
from fp4sub.checks.compilation import compile_submission
from fp4sub.checks.cuda import _disassembler
from fp4sub.checks.sizes import shared_bytes
from fp4sub.kernels.tiled import TiledGemm
from fp4sub.render import Renderer, render
from fp4sub.sources import Sources
from fp4sub.toolchain import cuda_home
from tests.kernels.rows import FIXED, legal_rows, table_of

GEMMS = ("grouped-gemm", "dual-gemm", "gemm")
CUDA_TARGETS = [(b.name, gpu) for b in BOARDS for gpu in b.kernels if gpu != "MI355X"]


def cuda_source(text):
    return text.split('CUDA_SOURCE = r"""')[1].split('"""')[0]


def nvcc(source, target, folder, *flags):
    (folder / "source.cu").write_text(source)
    arch = f"-gencode=arch={target.gpu.arch.replace('sm', 'compute')},code={target.gpu.arch}"
    command = [cuda_home() / "bin/nvcc", "-std=c++17", arch, *flags, "source.cu", "-o", "output"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return (folder / "output").read_text(errors="replace")


@pytest.mark.parametrize(("board", "gpu"), CUDA_TARGETS)
def test_every_shipped_row_compiles_cleanly_to_its_gpus_instructions(board, gpu):
    submission = render(target := find_board(board).target(gpu), Sources(), {})
    (build,) = compile_submission(submission.text, target)
    assert not build.skipped
    assert build.findings == ()
    rows = [kernel for kernel in build.kernels if re.search(r"\bgem[mv]<", kernel.name)]
    assert len(rows) == len(submission.table.configs)
    assert {(kernel.spill_bytes, kernel.stack_bytes) for kernel in build.kernels} == {(0, 0)}
    if board in GEMMS:
        opcode = "UTCOMMA" if gpu == "B200" else "HGMMA"
        assert all(opcode in " ".join(kernel.tensor_instructions) for kernel in rows)


@pytest.mark.parametrize("board", GEMMS)
def test_every_b200_kernel_loads_by_tma(board, tmp_path):
    target = find_board(board).target("B200")
    nvcc(cuda_source(render(target, Sources(), {}).text), target, tmp_path, "-cubin")
    listing = subprocess.check_output([_disassembler(), "-c", tmp_path / "output"], text=True)
    kernels = re.split(r"^\.text\..*:$", listing, flags=re.MULTILINE)[1:]
    assert {"UTMALDG" in kernel for kernel in kernels} == {True}


@pytest.mark.parametrize("gpu", ["B200", "H100"])
def test_the_gemv_loads_codes_at_least_128_bits_at_a_time(gpu, tmp_path):
    target = find_board("gemv").target(gpu)
    ptx = nvcc(cuda_source(render(target, FIXED, {}).text), target, tmp_path, "-ptx")
    loads = set(re.findall(r"ld\.global\S*?((?:\.v\d)?\.\w\d+) ", ptx))
    scales = {".b16", ".v2.b16"}
    assert loads - scales == ({".v4.b32", ".v8.b32"} if gpu == "B200" else {".v4.b32"})


@pytest.mark.parametrize(
    ("board", "gpu", "name"),
    [(*pair, None) for pair in CUDA_TARGETS] + [("mxfp4-mm", "H100", "mma")],
)
def test_the_sizes_that_tables_are_checked_by_are_the_compilers(board, gpu, name, tmp_path):
    target = find_board(board).target(gpu)
    rows = list(dict.fromkeys(legal_rows(board, gpu, 40, name)))
    table = table_of(*rows)
    assert shared_bytes(target, table, Sources()) == {r: r.shared_bytes(target.board) for r in rows}
    source = Renderer(target, table, Sources()).render("kernels/sizes.cu.j2")
    for index, row in enumerate(rows):
        if isinstance(row, TiledGemm):
            config = f"{row.tiling.name.replace('Tiling', 'Config')}<Row{index}>"
            arguments = row.argument_bytes(target.board.products)
            source += f"static_assert(sizeof(Arguments<{config}>) <= {arguments});\n"
    nvcc(source, target, tmp_path, "-ptx")
