"""CPU tensors, which a kernel cannot reach, though in an emulator every tensor is on the CPU."""

import numpy as np
import pytest
import torch

from fp4sub.boards.gpus import B200
from fp4sub.emulator.torch_patches import as_gpu
from tests.emulator.emulation import Emulated

SHAPE = "m: [3, 5]; n: 16; k: 256"
PEEKING = '''
import ctypes, numpy, torch
from torch.utils.cpp_extension import load_inline

CUDA = """
__global__ void peek(const volatile char* address) { *address; }
extern "C" void launch(const char* address) { peek<<<1, 1>>>(address); }
"""
CPP = """
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <torch/library.h>
extern "C" void launch(const void*);
void peek(at::Tensor given, at::Tensor on_gpu, int64_t way) {
  TORCH_CHECK(on_gpu.is_cuda());
  char bytes[4] = {};
  if (way == 1) given = given.to(at::kCUDA);
  if (way == 2) given = given.to(on_gpu.device(), given.scalar_type());
  if (way == 3) given = given.to(on_gpu);
  if (way == 4) given = given.cuda();
  if (way == 5) given = at::from_blob(bytes, {4}, at::kChar).to(at::kCUDA);
  launch(given.data_ptr());
}
TORCH_LIBRARY(peeking, library) { library.def("peek", peek); }
"""
torch.ops.load_library(load_inline(
    "peek", CPP, CUDA, no_implicit_headers=True, is_python_module=False,
    extra_cuda_cflags=["-arch=sm_100a"],
))

def custom_kernel(data):
    codes, scales = data[0][0][0], data[1][0][0]
    torch.ops.peeking.peek(eval(TENSOR), codes.view(torch.uint8), WAY)
'''


@pytest.fixture(scope="module")
def peek():
    """The fault, if any, of a kernel that reads the tensor which a Python expression gives."""
    submission = Emulated("grouped-gemm", PEEKING)

    def fault(tensor, way=0):
        submission.backend.kernel.__globals__.update(TENSOR=tensor, WAY=way)
        verdict = submission.failure(SHAPE)
        assert not verdict.raised, verdict.failure
        return verdict.fault

    return fault


@pytest.mark.parametrize(
    "tensor",
    ["scales", "scales[1:]", "torch.ones(3)", "codes.cpu()", "torch.from_numpy(numpy.ones(3))"],
)
def test_a_kernel_that_reads_a_cpu_tensor_faults(peek, tensor):
    fault = peek(tensor)
    assert fault.kind == "host-memory" and "the kernel reads a CPU tensor" in fault.message


@pytest.mark.parametrize(
    "tensor",
    [
        "codes",
        "scales.cuda()",
        "scales.pin_memory()",
        "torch.from_numpy(numpy.ones(3)).to(codes.device)",
    ],
)
def test_a_kernel_reaches_the_gpus_memory_and_pinned_memory(peek, tensor):
    assert peek(tensor) is None


@pytest.mark.parametrize("way", range(1, 6))
def test_host_code_copies_to_the_gpu_in_any_of_its_ways(peek, way):
    assert peek("scales.view(torch.uint8)", way) is None


def test_host_code_that_asks_where_a_tensor_is_gets_the_benefit_of_the_doubt():
    text = PEEKING + '# if (!given.is_cuda()) ...\nTENSOR, WAY = "scales", 0'
    verdict = Emulated("grouped-gemm", text).failure(SHAPE)
    assert not verdict.raised and verdict.fault is None


def test_an_output_on_the_cpu_fails():
    text = "def custom_kernel(data): return data[-1].zero_().cpu()"
    assert "returned a CPU tensor" in Emulated("gemv", text).failure("m: 8; k: 64").failure


@pytest.fixture
def names():
    with as_gpu(B200, []):
        yield {"torch": torch, "np": np, "gpu": torch.ones(4, device="cuda"), "cpu": torch.ones(4)}


@pytest.mark.parametrize(
    ("expression", "device"),
    [
        ("gpu", "cuda:0"),
        ("cpu", "cpu"),
        ("gpu[1:] + 1", "cuda:0"),
        ("torch.cat([cpu, cpu]).sort().values", "cpu"),
        ("gpu * torch.tensor(2)", "cuda:0"),
        ("gpu.new_zeros(2)", "cuda:0"),
        ("gpu.new_zeros(2, device='cpu')", "cpu"),
        ("torch.empty_like(cpu, device=gpu.device)", "cuda:0"),
        ("torch.as_tensor(np.ones(2), device=0)", "cuda:0"),
        ("torch.frombuffer(bytearray(4), dtype=torch.uint8)", "cpu"),
        ("torch.empty(2, pin_memory=True)", "cpu"),
        ("cpu.to('cuda', torch.half, non_blocking=True)", "cuda:0"),
        ("cpu.to(gpu)", "cuda:0"),
        ("cpu.to(torch.half)", "cpu"),
        ("gpu.to(device='cpu')", "cpu"),
        ("gpu.copy_(cpu)", "cuda:0"),
        ("cpu.copy_(gpu)", "cpu"),
        ("torch.empty(2, device='meta')", "meta"),
        ("torch.empty_like(torch.empty(2, device='meta'), device='cuda')", "cuda:0"),
    ],
)
def test_a_tensor_says_that_it_is_where_a_gpu_would_have_put_it(names, expression, device):
    tensor = eval(expression, names)
    assert str(tensor.device) == device
    assert (tensor.is_cuda, tensor.is_cpu) == (device == "cuda:0", device == "cpu")


@pytest.mark.parametrize(
    ("expression", "copies"),
    [
        ("cpu.cuda()", True),
        ("cpu.to(0)", True),
        ("gpu.cpu()", True),
        ("cpu.to('cpu')", False),
        ("gpu.cuda()", False),
        ("gpu.to(gpu.device)", False),
    ],
)
def test_only_a_move_to_the_other_side_copies(names, expression, copies):
    eval(expression, names).zero_()
    assert names[expression[:3]].tolist() == [float(copies)] * 4
