"""MXFP4: the exact quantiser, the board's two shuffled layouts, and its inputs."""

import torch
from torch import Tensor

from fp4sub.boards import Shape
from fp4sub.harness.jobs import Distribution
from fp4sub.harness.problems.problem import Data, Expected, Problem, Product, Quantised

E8M0 = torch.float8_e8m0fnu
BLOCK = 32
_LARGEST_SCALE, _NAN_SCALE = 0xFE, 0xFF


def _nearest_codes() -> Tensor:
    """For the bits of every bf16, the nearest E2M1 code. A tie goes to the even one."""
    values = torch.arange(1 << 16).to(torch.uint16).view(torch.bfloat16)
    v = values.abs()
    steps = v > 0.25, v >= 0.75, v > 1.25, v >= 1.75, v > 2.5, v >= 3.5, v > 5
    return (torch.stack(steps).sum(0) + 8 * values.signbit()).to(torch.uint8)


_CODES = _nearest_codes()


def quantise(matrix: Tensor) -> Quantised:
    """What the board makes of a finite bf16 matrix."""
    blocks = matrix.view(len(matrix), -1, BLOCK)
    largest = (blocks.view(torch.int16) & 0x7FFF).amax(-1).view(torch.bfloat16).float()
    # The largest is rounded to a power of two, upwards from 1.75. That may give infinity.
    exponents = (largest.view(torch.int32) + 0x200000) >> 23
    scales = torch.where(exponents == 255, _LARGEST_SCALE, exponents - 2).clamp_(min=0)
    scaled = blocks * _power_of_two(127 - scales)[..., None]  # exact, or else far below 0.25
    codes = _CODES.to(matrix.device).index_select(0, scaled.view(torch.uint16).int().flatten())
    pairs = codes.view(torch.int16).view(len(matrix), -1)
    return Quantised((pairs | pairs >> 4).to(torch.uint8), scales.to(torch.uint8).view(E8M0))


def shuffle_codes(codes: Tensor) -> Tensor:
    """Each 16 rows are interleaved, one block of 16 bytes at a time."""
    return codes.view(len(codes) // 16, 16, -1, 16).transpose(1, 2).reshape(codes.shape)


def shuffle_scales(scales: Tensor) -> Tensor:
    """Each 32 rows by 8 blocks make 256 bytes. The board leaves the padding uninitialised."""
    rows, blocks = scales.shape
    padding = (0, -blocks % 8, 0, -rows % 256)
    padded = torch.nn.functional.pad(scales.view(torch.uint8), padding, value=_NAN_SCALE)
    tiles = padded.view(len(padded) // 32, 2, 16, -1, 2, 4)
    return tiles.permute(0, 3, 5, 2, 4, 1).reshape(padded.shape).view(E8M0)


def unshuffle_scales(shuffled: Tensor, rows: int, blocks: int) -> Tensor:
    tiles = shuffled.view(torch.uint8).view(len(shuffled) // 32, -1, 4, 16, 2, 2)
    padded = tiles.permute(0, 5, 3, 1, 4, 2).reshape(shuffled.shape)
    return padded[:rows, :blocks].contiguous().view(E8M0)


def arguments(a: Tensor, b: Tensor) -> Data:
    """The board's tuple for two bf16 matrices."""
    codes, scales = quantise(b)
    packed = (tensor.view(torch.float4_e2m1fn_x2) for tensor in (codes, shuffle_codes(codes)))
    return a, b, *packed, shuffle_scales(scales)


def blank_arguments(m: int, n: int, k: int) -> Data:
    """The same tuple with no contents, which costs neither time nor memory."""
    a, b = (torch.empty(rows, k, dtype=torch.bfloat16) for rows in (m, n))
    packed = (torch.empty(n, k // 2, dtype=torch.float4_e2m1fn_x2) for _ in range(2))
    return a, b, *packed, torch.empty(n + -n % 256, (k + -k % 256) // BLOCK, dtype=E8M0)


class Mxfp4Mm(Problem):
    """`(A, B, B_q, B_shuffle, B_scale_sh)`."""

    dtype = torch.bfloat16

    def generate(self, shape: Shape, distribution: Distribution, rng: torch.Generator) -> Data:
        ((m, n, k),) = shape.groups
        a, b = (
            torch.randn(rows, k, generator=rng, device=rng.device).to(self.dtype) for rows in (m, n)
        )
        if distribution == "full-range":
            # Each block of k has A moved up as far as B is moved down, which reaches most scales
            # while the products stay in range. Beyond that, a block varies by itself, and one in
            # 16 is all zeros.
            shifts = _integers(-100, 100, (k // BLOCK,), rng)
            for matrix, sign in (a, 1), (b, -1):
                blocks = matrix.view(len(matrix), -1, BLOCK)
                factors = _power_of_two(sign * shifts + _integers(-2, 3, blocks.shape[:2], rng))
                blocks *= (factors * (_integers(0, 15, factors.shape, rng) > 0))[..., None]
        return arguments(a, b)

    def output_buffers(self, data: Data) -> list[Tensor]:
        return []

    def products(self, data: Data) -> list[Product]:
        a, b, codes, _, scales = data
        scales = unshuffle_scales(scales, len(b), b.shape[1] // BLOCK)
        return [Product(quantise(a), Quantised(codes.view(torch.uint8), scales))]

    def combine(self, products: list[Expected]) -> list[Expected]:
        return products


def _power_of_two(exponents: Tensor) -> Tensor:
    """From 2^-127, which is subnormal, to 2^127."""
    return ((exponents + 127) << 7).clamp_(min=1 << 6).to(torch.int16).view(torch.bfloat16)


def _integers(least: int, most: int, size: tuple[int, ...], rng: torch.Generator) -> Tensor:
    return torch.randint(least, most + 1, size, generator=rng, device=rng.device)


PROBLEM = Mxfp4Mm()
