"""Submissions that are not ours: torch's headers, pybind, and whatever has to be refused."""

import os
import subprocess
import sys

import pytest

from fp4sub.emulator import build
from fp4sub.emulator.reports import UnsupportedError
from fp4sub.errors import MissingError, SubmissionError
from fp4sub.extensions.call import Extension
from tests.emulator.emulation import Emulated

SHAPE = "m: 70; k: 256; l: 2"
GEMV = '''
import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <ATen/ATen.h>
#include <ATen/cuda/CUDAContext.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>

__global__ void rows(const uint8_t* a, const uint8_t* b, const __nv_fp8_e4m3* sa,
                     const __nv_fp8_e4m3* sb, float* sums, int m, int k) {
  const int row = blockIdx.y * m + blockIdx.x, vector = blockIdx.y * 128;
  for (int i = threadIdx.x; i < k / 2; i += blockDim.x) {
    const float2 x = __half22float2(__nv_cvt_fp4x2_to_halfraw2(a[row * k / 2 + i], __NV_E2M1));
    const float2 y = __half22float2(__nv_cvt_fp4x2_to_halfraw2(b[vector * k / 2 + i], __NV_E2M1));
    const float scale = float(sa[row * k / 16 + i / 8]) * float(sb[vector * k / 16 + i / 8]);
    atomicAdd(sums + row, (x.x * y.x + x.y * y.y) * scale);
  }
}

at::Tensor gemv(at::Tensor a, at::Tensor b, at::Tensor sa, at::Tensor sb) {
  TORCH_CHECK(a.is_cuda());
  const int m = a.size(0), k = 2 * a.size(1), l = a.size(2);
  auto sums = at::zeros({l, 1, m}, at::TensorOptions().dtype(at::kFloat).device(at::kCUDA));
  rows<<<dim3(m, l), 64, 0, at::cuda::getCurrentCUDAStream()>>>(
      (uint8_t*)a.data_ptr(), (uint8_t*)b.data_ptr(), (__nv_fp8_e4m3*)sa.data_ptr(),
      (__nv_fp8_e4m3*)sb.data_ptr(), sums.data_ptr<float>(), m, k);
  return sums.permute({2, 1, 0});
}
"""
CPP = """
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>
at::Tensor gemv(at::Tensor, at::Tensor, at::Tensor, at::Tensor);
"""
module = load_inline(
    "plain_gemv", CPP, CUDA, functions=["gemv"], no_implicit_headers=True,
    extra_cuda_cflags=["-gencode=arch=compute_100a,code=sm_100a"], extra_ldflags=["-lcuda"],
)

def custom_kernel(data: input_t) -> output_t:
    assert data[0].is_cuda and torch.cuda.get_device_capability() == (10, 0)
    sums = module.gemv(*data[:4])
    return torch.empty(sums.shape, dtype=torch.half, device="cuda").copy_(sums)
'''


def inline(cuda, flags=()):
    return (
        "from torch.utils.cpp_extension import load_inline\n"
        f"load_inline('x', '', {cuda!r}, extra_cuda_cflags={list(flags)}, "
        "no_implicit_headers=True, is_python_module=False)\n"
        "def custom_kernel(data): pass\n"
    )


def test_a_submission_in_the_usual_style_runs_unchanged():
    Emulated("gemv", GEMV).check(SHAPE, stress=True)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("import triton.language as tl", "Triton"),
        ("import cutlass.cute as cute", "CuTe DSL"),
        ("import torch; torch.compile(abs)", "torch.compile"),
        (inline("#include <cublasLt.h>"), "library call cublasLt"),
        (inline("int elsewhere(); int x = elsewhere();"), "a call of elsewhere"),
    ],
)
def test_what_brings_its_own_kernels_is_refused_by_name(text, name):
    with pytest.raises(UnsupportedError, match=name):
        Emulated("gemv", text)


def test_a_cuda_call_without_a_stand_in_is_refused_before_a_real_library_can_answer_it():
    with pytest.raises(UnsupportedError, match="a call of cudaDeviceReset"):
        build.extension(Extension("int reset = cudaDeviceReset();"))


def test_a_library_call_is_refused_for_the_shapes_that_make_it():
    text = "import torch\ndef custom_kernel(data): return torch._scaled_mm(*data[:4])"
    fault = Emulated("gemv", text).failure(SHAPE).fault
    assert fault.kind == "unsupported" and "library call torch._scaled_mm" in fault.message


def test_source_that_does_not_compile_gives_the_compilers_message():
    with pytest.raises(SubmissionError, match=r'submission.py:2: error: identifier "nothing"'):
        Emulated("gemv", inline("__global__ void broken() { nothing(); }"))


@pytest.mark.parametrize("flags", [[], ["-gencode=arch=compute_90a,code=sm_90a"]])
def test_flags_that_give_a_b200_no_code_fail_with_the_missing_one(flags):
    source = '__global__ void k() { asm("tcgen05.fence::before_thread_sync;"); }'
    with pytest.raises(SubmissionError, match="Put -gencode=arch=compute_100a,code=sm_100a in"):
        Emulated("gemv", inline(source, flags))


def test_a_header_that_only_the_runner_has_is_this_machines_fault():
    with pytest.raises(MissingError, match=r"lacks the header cutlass/absent\.h"):
        Emulated("gemv", inline("#include <cutlass/absent.h>"))


def test_a_header_that_has_changed_is_read_again(tmp_path):
    text = inline('#include "tile.h"\nstatic_assert(TILE == 64);', [f"-I{tmp_path}"])
    (tmp_path / "tile.h").write_text("#define TILE 64")
    Emulated("gemv", text)
    (tmp_path / "tile.h").write_text("#define TILE 32")
    with pytest.raises(SubmissionError, match="static assertion failed"):
        Emulated("gemv", text)


def test_a_buffer_that_only_a_gpu_has_room_for_is_refused():
    with pytest.raises(SubmissionError, match="at most 4 GiB"):
        Emulated("gemv", "import torch; torch.zeros(10**10, device='cuda')")


def test_a_source_with_any_letters_builds_in_a_locale_that_lacks_them():
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    script = r"from fp4sub.emulator import build; build.extension(build.Extension('// 3 \xb5s'))"
    subprocess.run([sys.executable, "-c", script], env=os.environ | ascii_only, check=True)


def test_an_unchanged_source_is_not_built_again(monkeypatch):
    job = Extension("int unchanged;")
    folder = build.extension(job)
    monkeypatch.setattr(build, "run", lambda *_: pytest.fail("it linked again"))
    assert build.extension(job) == folder
