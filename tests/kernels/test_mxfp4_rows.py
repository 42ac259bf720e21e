"""Which rows are refused, and which the tuner is offered."""

from itertools import product

import pytest

from fp4sub.boards.mxfp4_mm import BOARD
from fp4sub.errors import InputError
from fp4sub.sources import Sources
from fp4sub.tables import load_table
from tests.emulator.gfx950.running import H100, MI355X, edited, rendered
from tests.kernels.rows import FIXED


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        (MI355X, {"warps": 1}, "one of 2, 4, 8, 16. The nearest that fits is warps: 2"),
        (MI355X, {"block_k": 64}, "The nearest that fits is block_k: 256"),
        (MI355X, {"block_m": 256, "block_n": 256, "warps": 2}, "each lane would hold 512 sums"),
        (H100, {"kernel": "triton", "convert": "hardware"}, "no conversion to FP4"),
        (H100, {"kernel": "triton", "waves_per_eu": 2}, "means nothing on the H100"),
        (MI355X, {"kernel": "hip", "waves_n": 2, "split_k": 9}, "18 waves"),
        (MI355X, {"kernel": "hip", "waves_n": 3}, "a multiple of 16 rows"),
        (MI355X, {"kernel": "hip", "block_m": 64, "split_k": 8}, "bytes of LDS"),
        (MI355X, {"kernel": "hip", "stages": 8}, "registers"),
    ],
)
def test_a_row_that_cannot_work_is_refused(target, settings, message):
    with pytest.raises(InputError, match=message):
        rendered(target, **settings)


@pytest.mark.parametrize("shape", BOARD.ranked, ids=BOARD.label)
@pytest.mark.parametrize(
    ("target", "kernel"), [(MI355X, "triton"), (MI355X, "hip"), (H100, "triton")], ids=str
)
def test_the_tuner_is_offered_enough_legal_rows_for_its_budget(target, kernel, shape):
    config = load_table(target, FIXED, {"kernel": kernel}).row_for(shape).config
    tiling, details = config.space(target, shape)
    changes = [dict(zip(tiling, values, strict=True)) for values in product(*tiling.values())]
    changes += [{key: value} for key, values in details.items() for value in values]
    legal = {config.adjusted(change, target) for change in changes} - {None, config}
    assert 6 <= len(legal) <= 50
    assert all(each.estimate(target, shape) > 0 for each in legal)


def test_a_row_adopts_its_hip_candidate_by_naming_the_kernel(tmp_path, monkeypatch):
    candidates, defaults = (load_table(MI355X, FIXED, each) for each in ({"kernel": "hip"}, {}))
    first = "- when: {m: 4, n: 2880, k: 512}\n"
    table = edited(FIXED.read("configs/mxfp4-mm.yaml"), first, f"{first}      kernel: hip\n")
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs" / "mxfp4-mm.yaml").write_text(table)
    monkeypatch.chdir(tmp_path)
    configs = [row.config for row in load_table(MI355X, Sources(), {}).rows]
    assert configs == [row.config for row in candidates.rows[:1] + defaults.rows[1:]]
