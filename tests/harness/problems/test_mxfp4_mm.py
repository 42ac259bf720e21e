"""The reference and the two layouts, against the board's rules written out as plain formulas."""

import pytest
import torch

from fp4sub.boards.shapes import single
from fp4sub.harness.problems import mxfp4_mm
from tests.kernels.mxfp4_quantisers import every_value


def unpacked(codes):
    return torch.stack([codes & 15, codes >> 4], -1).flatten(-2)


@pytest.mark.parametrize(
    ("values", "scale", "codes"),
    [
        ([6, 0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5], 127, [7, 0, 2, 2, 4, 4, 6, 6]),
        ([-6.96875, -0.0, 0.251953125], 127, [15, 8, 1]),
        ([7, 1], 128, [6, 1]),
        ([0], 0, [0]),
        ([2.0**-128, 2.0**-133], 0, [1, 0]),
        ([1.7421875 * 2.0**127], 252, [7]),
        ([1.75 * 2.0**127, 2.0**126], 254, [4, 1]),
    ],
)
def test_known_blocks(values, scale, codes):
    block = torch.tensor([values + [0] * (32 - len(values))], dtype=torch.bfloat16)
    result = mxfp4_mm.quantise(block)
    assert result.scales.view(torch.uint8).item() == scale
    assert unpacked(result.codes)[0, : len(codes)].tolist() == codes


def test_every_value_gets_its_nearest_code_and_ties_go_to_even():
    values = every_value()
    result = mxfp4_mm.quantise(values)
    assert result.scales.view(torch.uint8).unique().tolist() == [*range(253), 254]
    scaled = (values.view(len(values), -1, 32).double() / result.scales.double()[..., None]).abs()
    spacing = 0.5 + 0.5 * (scaled >= 2) + (scaled >= 4)
    nearest = ((scaled / spacing).round() * spacing).clamp(max=6).flatten(1)
    codes = unpacked(result.codes).long()
    assert torch.equal(torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6]).double()[codes & 7], nearest)
    assert torch.equal(codes >= 8, values.signbit())


@pytest.mark.parametrize(("n", "k"), [(16, 64), (272, 320), (256, 512)])
def test_the_shuffled_layouts(n, k):
    b = torch.randn(n, k, generator=torch.Generator().manual_seed(0)).mul(3).exp().bfloat16()
    codes, scales = mxfp4_mm.quantise(b)
    data = mxfp4_mm.arguments(b, b)
    shuffled, shuffled_scales = (tensor.view(torch.uint8).flatten() for tensor in data[3:])

    r, j, g = torch.arange(n)[:, None], torch.arange(k // 2), torch.arange(k // 32)
    assert torch.equal(shuffled[r // 16 * 8 * k + j // 16 * 256 + r % 16 * 16 + j % 16], codes)
    tile = r // 32 * 32 * data[4].shape[1] + g // 8 * 256
    places = tile + g % 4 * 64 + r % 16 * 4 + g // 4 % 2 * 2 + r // 16 % 2
    assert torch.equal(shuffled_scales[places], scales.view(torch.uint8))
    assert (shuffled_scales == 0xFF).sum() == len(shuffled_scales) - scales.numel()
    blanks = mxfp4_mm.blank_arguments(n, n, k)
    assert [(t.shape, t.dtype) for t in blanks] == [(t.shape, t.dtype) for t in data]


def test_full_range_inputs_have_all_codes_and_most_scales():
    rng = torch.Generator().manual_seed(0)
    data = mxfp4_mm.PROBLEM.generate(single(16, 16, 7168), "full-range", rng)
    (product,) = mxfp4_mm.PROBLEM.products(data)
    for codes, scales in product:
        assert len(unpacked(codes).unique()) == 16
        assert len(scales.view(torch.uint8).unique()) > 190
        assert scales.view(torch.uint8).min() == 0
