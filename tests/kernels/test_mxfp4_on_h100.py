"""The Triton kernel through Triton's real compiler, with the software conversion."""

import pytest

from fp4sub.sources import Sources
from fp4sub.tables import load_table
from tests.emulator.gfx950.running import H100, failures, rendered_rows
from tests.kernels.mxfp4_quantisers import triton_quantiser, wrong_values

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "sizes",
    [
        [(1, 2896, 64), (5, 2896, 320), (300, 2896, 768)],
        [(5, 2896, 768), (300, 48, 64), (1, 2896, 1344), (300, 2896, 320)],
    ],
)
def test_odd_shapes_are_right(sizes):
    rows = load_table(H100, Sources(), {"kernel": "triton"}).rows
    text = rendered_rows([(row.when, row.config) for row in rows], target=H100)
    assert failures(text, sizes, H100) == []


def test_every_value_is_quantised_exactly():
    assert wrong_values(triton_quantiser("software"), H100) == [0, 0]
