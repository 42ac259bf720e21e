"""Both kernels, emulated. The harness fills the padding of B's scales with NaN."""

import random
from itertools import product

import pytest

from fp4sub.boards.mxfp4_mm import BOARD
from fp4sub.kernels.hip_gemm import HipGemm
from fp4sub.kernels.triton_gemm import TritonGemm
from fp4sub.tables import Span
from tests.emulator.gfx950.running import MI355X, edited, failures, rendered, rendered_rows

each_kernel = pytest.mark.parametrize("kernel", ["triton", "hip"])


@each_kernel
@pytest.mark.parametrize("shapes", [BOARD.tests, BOARD.ranked], ids=["tests", "ranked"])
def test_the_boards_shapes_are_right(kernel, shapes):
    assert failures(rendered(kernel=kernel), [shape.groups[0] for shape in shapes]) == []


@each_kernel
def test_odd_shapes_are_right(kernel):
    sizes = list(product([1, 5, 300], [2896], [64, 320, 768]))
    assert failures(rendered(kernel=kernel), sizes) == []


@each_kernel
def test_each_range_row_is_right_at_its_ends(kernel):
    sizes = [(1, 16, 64), (32, 48, 1024), (32, 272, 1088), (3, 16, 9280), (33, 16, 1856)]
    sizes += [(512, 144, 64), (513, 272, 832), (4096, 16, 64)]
    assert failures(rendered(kernel=kernel), sizes) == []


@pytest.mark.parametrize(
    ("kernels", "count"),
    [([TritonGemm], 16), ([HipGemm], 20), ([HipGemm, TritonGemm], 4)],
    ids=["triton", "hip", "both in one file"],
)
def test_any_legal_row_is_right(kernels, count):
    """Half of the rows name their shape, for which HIP is specialised, and half take a range."""
    rng = random.Random(count)
    rows, sizes = [], []
    for index, m in enumerate(rng.sample(range(1, 150), count)):
        n, k = 16 * rng.randint(1, 36), rng.choice([64, 256]) * rng.randint(1, 20)
        when = {"m": Span(m, m), "n": Span(n, n), "k": Span(k, k) if index % 4 < 2 else Span(64)}
        rows.append((when, _legal_config(kernels[index % len(kernels)], rng)))
        sizes.append((m, n, k))
    assert failures(rendered_rows([*rows, ({}, rows[-1][1])]), sizes) == []


def test_triton_is_right_with_the_offsets_of_huge_tensors():
    text = edited(rendered(), ">= 2**31", ">= 0")
    assert failures(text, [(5, 48, 1344), (513, 48, 320)]) == []


def _legal_config(kernel, rng):
    while True:
        config = kernel(**{key: rng.choice(values) for key, values in kernel.choices.items()})
        if not config.first_broken_limit(MI355X):
            return config
