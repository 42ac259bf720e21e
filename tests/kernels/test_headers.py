"""Each header is real C++, which includes what it uses."""

import re
import subprocess

import pytest

from fp4sub.boards import find_board
from fp4sub.checks.compilation import compile_submission
from fp4sub.checks.gfx950_hip import compile_for_device
from fp4sub.extensions.call import Extension
from fp4sub.extensions.compilers import nvcc
from fp4sub.kernels.gemv import Gemv
from fp4sub.kernels.tcgen05 import Tcgen05
from fp4sub.kernels.wgmma import Wgmma
from fp4sub.sources import PACKAGED
from tests.kernels.rows import rendered

FOLDER = PACKAGED / "templates/kernels"


def headers(pattern):
    return sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob(pattern))


@pytest.mark.parametrize("name", headers("*.cuh"))
def test_a_cuda_header_compiles_alone_and_twice(name, tmp_path):
    (tmp_path / "alone.cu").write_text(f'#include "{FOLDER / name}"\n' * 2)
    arch = "sm_100a" if "sm100" in name else "sm_90a"
    command = [nvcc(), "-std=c++17", f"-arch={arch}", "-DFP4_STREAMS", "-ptx", "alone.cu"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", headers("*.h"))
def test_a_hip_header_compiles_alone_and_twice(name):
    source = f'#include "{FOLDER / name}"\n' * 2
    assert compile_for_device(Extension(cuda=source), ["-DFP4_STREAMS"]).is_dir()


@pytest.mark.parametrize(("gpu", "gemm"), [("B200", Tcgen05()), ("H100", Wgmma())])
def test_the_gemv_and_a_gemm_can_share_a_file(gpu, gemm):
    target = find_board("gemm").target(gpu)
    (build,) = compile_submission(rendered("gemm", gpu, Gemv(), gemm), target)
    assert build.findings == ()
    assert {re.sub(r".*::", "", kernel.name) for kernel in build.kernels} == {
        "gemv<Row0>",
        "gemm<Row1>",
    }
