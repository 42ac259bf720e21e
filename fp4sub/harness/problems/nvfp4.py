"""NVFP4 operands in the boards' layouts, and the full-range distribution."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fp4sub.harness.jobs import Distribution
from fp4sub.harness.problems.problem import Quantised

E4M3 = torch.float8_e4m3fn
BLOCK = 16
_LARGEST_SCALE, _NAN_SCALE = 0x7E, 0x7F  # as e4m3 codes, of which 8 make an octave

ScaleSource = Callable[[tuple[int, ...], torch.Generator], Tensor]


class Operand(NamedTuple):
    codes: Tensor  # [rows, k/2, l]
    scales: Tensor  # [rows, k/16, l]
    blocked_scales: Tensor  # [32, 4, R, 4, G, l]


class Recipe(NamedTuple):
    """How a board draws its operands."""

    code_mask: int  # the bits of a byte of codes that may be set
    scales: ScaleSource
    # For full-range inputs: about how large a product is to be, so that the output fits fp16.
    deviation: float = 4000


def whole_numbers(least: int, most: int) -> ScaleSource:
    return lambda size, rng: _integers(least, most, size, rng).to(E4M3)


def unit_interval(size: tuple[int, ...], rng: torch.Generator) -> Tensor:
    return torch.rand(size, generator=rng, device=rng.device).to(E4M3)


def operands(
    rows: tuple[int, ...],
    k: int,
    l: int,
    recipe: Recipe,
    distribution: Distribution,
    rng: torch.Generator,
) -> list[Operand]:
    """A, then each B that multiplies it."""
    if distribution == "board":
        return [_operand(count, k, l, recipe, rng) for count in rows]

    # Each scale varies over five octaves by itself. Beyond that, each block of k has A's scales
    # moved up as far as B's are moved down, which reaches every e4m3 value, zero and the
    # subnormals included, while the products stay in range. Topping out at 3.5 (0x46), a term's
    # root mean square is 18.
    excess = max(0.0, math.log2(18 * math.sqrt(k) / recipe.deviation))
    top = 0x46 - math.ceil(8 * excess / 2)
    reach = min(_LARGEST_SCALE - top, top - 1)
    shifts = _integers(-reach, reach, (k // BLOCK,), rng)

    def scales(count: int, sign: int, size: tuple[int, ...], rng: torch.Generator) -> Tensor:
        codes = (_integers(top - 38, top, size, rng) + sign * shifts).clamp_(min=0)
        codes[:, count:] = _NAN_SCALE  # in the padding
        return codes.view(E4M3)

    return [
        _operand(count, k, l, Recipe(0xFF, partial(scales, count, -1 if index else 1)), rng)
        for index, count in enumerate(rows)
    ]


def output(m: int, n: int, l: int, rng: torch.Generator) -> Tensor:
    values = torch.randn(l, m, n, generator=rng, device=rng.device, dtype=torch.float16)
    return values.permute(1, 2, 0)


def batch(codes: Tensor, scales: Tensor, index: int = 0) -> Quantised:
    return Quantised(codes.view(torch.uint8)[..., index], scales[..., index])


def _operand(rows: int, k: int, l: int, recipe: Recipe, rng: torch.Generator) -> Operand:
    words = torch.empty(l * rows * k // 16, dtype=torch.int64, device=rng.device)
    words.random_(-(2**63), None, generator=rng)
    codes = words.view(torch.uint8).view(l, rows, k // 2).bitwise_and_(recipe.code_mask)

    blocks, atoms = math.ceil(rows / 128), k // 64
    padded = recipe.scales((l, 128 * blocks, k // BLOCK), rng).view(torch.uint8)
    blocked = padded.view(l, blocks, 4, 32, atoms, 4).permute(0, 1, 4, 3, 2, 5)
    return Operand(
        codes.permute(1, 2, 0).view(torch.float4_e2m1fn_x2),
        _dense_copy(padded[:, :rows]).view(E4M3).permute(1, 2, 0),
        _dense_copy(blocked).view(E4M3).permute(3, 4, 1, 5, 2, 0),
    )


def _dense_copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _integers(least: int, most: int, size: tuple[int, ...], rng: torch.Generator) -> Tensor:
    return torch.randint(least, most + 1, size, generator=rng, device=rng.device, dtype=torch.int8)
