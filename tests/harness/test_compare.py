import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fp4sub.harness.compare import mismatch, tile_map
from fp4sub.harness.problems.problem import Expected


def judged(got, wanted, allowance=0.0):
    got, wanted = (torch.tensor([[value]], dtype=torch.float64) for value in (got, wanted))
    return mismatch([got], [Expected(wanted, torch.tensor(allowance))], 1e-3)


@given(st.floats(-60_000, 60_000), st.sampled_from([-1, 1]), st.sampled_from([0.0, 2.0]))
def test_a_value_passes_up_to_the_boards_tolerance_and_the_allowance(wanted, sign, allowance):
    allowed = sign * (1e-3 + 1e-3 * abs(wanted) + allowance)
    assert judged(wanted + 0.999 * allowed, wanted, allowance) is None
    assert judged(wanted + 1.001 * allowed, wanted, allowance)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_a_value_that_is_not_finite_fails(value):
    assert "1 of 1 values are wrong" in judged(value, 1.0)


def test_a_failure_gives_the_group_the_count_the_worst_value_and_a_map():
    wanted = Expected(torch.ones(24, 128, 1, dtype=torch.float64), torch.tensor(0.0))
    right, wrong = (torch.ones(24, 128, 1, dtype=torch.half) for _ in range(2))
    wrong[:2, :4], wrong[23, 127] = 2, 50
    first, legend, *rows = mismatch([right, wrong], [wanted] * 2, 1e-3).split("\n")
    assert first == "group 1: 9 of 3,072 values are wrong. The worst is at [23, 127, 0]: 50, for 1."
    assert "Tiles of 2 × 2" in legend
    assert [row.split()[1] for row in rows] == ["##" + "." * 62, *["." * 64] * 10, "." * 63 + "x"]


@given(st.integers(1, 3000), st.integers(1, 300), st.integers(1, 3))
def test_the_map_is_small_and_shows_one_wrong_value_in_any_output(m, n, l):
    wrong = torch.zeros(m, n, l, dtype=torch.bool)
    wrong[-1, -1, -1] = True
    rows = [row.split()[1] for row in tile_map(wrong).split("\n")[1:]]
    assert len(rows) <= 12 and len(rows[0]) <= 64
    assert "".join(rows)[:-1].strip(".") == "" and rows[-1][-1] in "x#"


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ([], "0 outputs, not 1"),
        ([None], "NoneType, not a tensor"),
        ([torch.ones(2, 3, dtype=torch.half)], r"[2, 3], not [2, 3, 1]"),
        ([torch.ones(2, 3, 1, dtype=torch.int32)], "returned torch.int32"),
    ],
)
def test_an_output_of_the_wrong_kind_is_named(outputs, message):
    wanted = Expected(torch.ones(2, 3, 1, dtype=torch.float64), torch.tensor(0.0))
    assert message in mismatch(outputs, [wanted], 1e-3)
