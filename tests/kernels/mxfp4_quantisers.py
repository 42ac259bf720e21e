"""Each kernel's quantiser as a file of its own, and the job that tries it on every value."""

import torch

from fp4sub.harness.backends import backend_for
from fp4sub.harness.problems.mxfp4_mm import quantise
from fp4sub.render.includes import inline_includes
from fp4sub.sources import Sources
from tests.emulator.gfx950.running import reports

WIDTH, ROWS = 1024, 16  # of what one program takes
LARGEST = 0x7F7F  # the bits of the largest finite bf16

_OUTPUTS = """
def custom_kernel(data):
    (a,) = data
    m, k = a.shape
    codes, scales = (a.new_empty(m, k // each, dtype=torch.uint8) for each in (2, 32))
    launch(a, codes, scales)
    return codes, scales
"""
_TRITON = """import torch
import triton
import triton.language as tl

{parts}

def launch(a, codes, scales):
    m, k = a.shape
    pairs, convert = a.view(torch.uint32), _convert_in_{convert}
    _quantise[(m // {rows},)](pairs, codes, scales, m, k, m, {rows}, k, False, convert, False)
"""
_HIP = '''import ctypes
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""{parts}
using namespace fp4::gfx950;

__global__ void kernel(const u32x4* a, uint32_t* codes, uint8_t* scales) {{
  const int index = blockIdx.x * 64 + threadIdx.x;
  const Quantised result = quantise(a[index]);
  codes[index] = result.codes;
  if (index % 4 == blockIdx.x % 4) scales[index / 4] = result.scale;
}}

extern "C" void launch(const u32x4* a, uint32_t* codes, uint8_t* scales, int values) {{
  hipLaunchKernelGGL(kernel, dim3(values / 512), dim3(64), 0, 0, a, codes, scales);
}}"""
path = load_inline("quantise", "", SOURCE, no_implicit_headers=True, is_python_module=False)

def launch(*tensors):
    addresses = (ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors)
    ctypes.CDLL(path).launch(*addresses, tensors[0].numel())
'''


def triton_quantiser(convert):
    names = f"convert_{convert}", "operands", "gemm", "quantise"
    parts = _templates(f"triton/{name}.py" for name in names)
    return _TRITON.format(parts=parts, convert=convert, rows=ROWS) + _OUTPUTS


def hip_quantiser():
    parts = inline_includes('#include "templates/kernels/gfx950/quantise.h"', Sources().read, {})
    return _HIP.format(parts=parts) + _OUTPUTS


def every_value():
    """Each finite bf16 under each scale that it can have, and alone in a block of zeros."""
    tops = [(exponent << 7) + 0x5F for exponent in range(2, 255)] + [LARGEST]
    blocks = []
    for top in tops:
        magnitudes = torch.arange(top + 1, dtype=torch.int32)
        others = _rows_of(torch.cat([magnitudes, magnitudes | 0x8000]), 31)
        blocks.append(torch.nn.functional.pad(others, (0, 1), value=top).roll(top >> 7, 1))
    blocks.append(torch.nn.functional.pad(others.reshape(-1, 1), (0, 31)))
    values = _rows_of(torch.cat(blocks).flatten(), WIDTH * ROWS).view(-1, WIDTH)
    return values.to(torch.uint16).view(torch.bfloat16)


def wrong_values(text, target):
    """How many codes and how many scales differ from the reference's."""
    (counts,) = reports(f"{__name__}:compare", text, target=target)
    return counts


def compare(job):
    backend = backend_for(job)
    backend.load(job.path)
    values = every_value()
    call = backend.call((values.to(backend.device),))
    assert not call.failure, call.failure
    pairs = zip(call.returned, quantise(values), strict=True)
    yield [int((got.cpu() != wanted.view(torch.uint8)).sum()) for got, wanted in pairs]


def _rows_of(values, width):
    return torch.nn.functional.pad(values, (0, -len(values) % width)).view(-1, width)


def _templates(names):
    return "\n\n".join(Sources().read(f"templates/{name}") for name in names)
