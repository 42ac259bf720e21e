import pytest

from tests.emulator.gfx950.running import MI355X, edited
from tests.kernels.mxfp4_quantisers import hip_quantiser, triton_quantiser, wrong_values


@pytest.mark.parametrize("convert", ["hardware", "software"])
def test_triton_quantises_every_value_exactly(convert):
    assert wrong_values(triton_quantiser(convert), MI355X) == [0, 0]


def test_hip_quantises_every_value_exactly():
    assert wrong_values(hip_quantiser(), MI355X) == [0, 0]


def test_a_carry_that_comes_one_value_late_is_noticed():
    codes, scales = wrong_values(edited(hip_quantiser(), "- 0x20", "- 0x1F"), MI355X)
    assert codes > 0
    assert scales == 2 * 253  # one value of each sign and exponent, alone in its block
