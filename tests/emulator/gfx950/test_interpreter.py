"""What is added to Triton's interpreter."""

import pytest
import torch

from fp4sub.errors import SubmissionError
from fp4sub.harness.backends import backend_for
from fp4sub.kernels.triton_gemm import TritonGemm
from tests.emulator.gfx950.running import edited, failures, rendered_rows, reports

TEXT = rendered_rows([({}, TritonGemm())])
SMALL_KERNELS = """import torch
import triton
import triton.language as tl


@triton.jit
def peek(pointer):
    return tl.load(pointer)


@triton.jit
def count(total):
    tl.store(total, peek(total) + 1)


@triton.jit
def narrow(wide, result):
    tl.store(result + tl.arange(0, 2), tl.load(wide + tl.arange(0, 2)).to(tl.bfloat16))


def custom_kernel(data):
    total = torch.zeros(1, dtype=torch.int32, device="cuda")
    count[(5,)](total)
    ties = torch.empty(2, dtype=torch.bfloat16, device="cuda")
    narrow[(1,)](torch.tensor([257.0, 259.0], device="cuda"), ties)
    return total, ties
"""


def returned(job):
    backend = backend_for(job)
    backend.load(job.path)
    yield from map(torch.Tensor.tolist, backend.call(()).returned)


def test_calls_see_earlier_stores_and_casts_round_to_even():
    assert reports(f"{__name__}:returned", SMALL_KERNELS) == [[5], [256, 260]]


def test_a_kernel_that_reads_a_cpu_tensor_is_told_so():
    text = edited(SMALL_KERNELS, '259.0], device="cuda")', "259.0])")
    assert "the kernel reads a CPU tensor" in failures(text, [(5, 64, 256)])[0]


def test_a_load_outside_its_tensor_is_reported_with_its_line():
    text = edited(TEXT, "tl.minimum(indices, end - 1)", "indices")
    line = text.partition("tile = tl.load(pointers, cache")[0].count("\n") + 1
    assert f"line {line}: a load reaches outside its tensor" in failures(text, [(5, 64, 256)])[0]


def test_the_padding_of_the_scales_is_nan():
    text = edited(TEXT, "if k % 256 != 0:", "if False:")
    assert ": nan," in failures(text, [(5, 64, 320)])[0]


def test_an_output_that_is_never_written_is_nan():
    text = edited(TEXT, "(rows < m) &", "(rows < m - 1) &")
    assert "[4, 0]: nan," in failures(text, [(5, 64, 256)])[0]


def test_other_inline_assembly_is_refused_by_name():
    text = edited(TEXT, "pk_fp4_bf16 $0", "pk_fp8_bf16 $0")
    with pytest.raises(SubmissionError, match=r"cannot run the inline assembly .*pk_fp8_bf16"):
        failures(text, [(5, 64, 256)])
