"""The schedule that both GEMMs share, built for the CPU."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fp4sub.boards import find_board
from fp4sub.boards.shapes import Group
from fp4sub.explain.schedule import launches
from fp4sub.kernels.tcgen05 import Tcgen05
from fp4sub.kernels.wgmma import Wgmma
from fp4sub.sources import Sources

ROWS = [
    ("B200", Tcgen05(block_m=256, block_n=256, cta_group=2, step_m=64, max_groups=8)),
    ("B200", Tcgen05(swap=False, split_k=3, stages=2, max_groups=8)),
    ("H100", Wgmma(block_m=160, block_n=256, max_groups=8)),
    ("H100", Wgmma(block_m=112, share_k=2, max_groups=8)),
    ("H100", Wgmma(block_n=256, share_k=8, max_groups=8)),
]
GROUP = st.builds(
    Group,
    st.integers(1, 600),
    st.integers(1, 200).map(lambda count: 8 * count),
    st.integers(1, 12).map(lambda count: 256 * count),
)


def assigned(gpu, row, groups, workers):
    (launch,) = launches(row, find_board("grouped-gemm").target(gpu), groups, workers, Sources())
    return launch.tiles


@pytest.mark.parametrize(("gpu", "row"), ROWS)
@settings(max_examples=40)
@given(groups=st.lists(GROUP, min_size=1, max_size=5), workers=st.integers(1, 148))
def test_every_token_meets_every_strip_at_every_step_once(gpu, row, groups, workers):
    tiles = assigned(gpu, row, groups, workers)
    tokens = {}
    for tile in tiles:
        assert 0 < tile.tokens <= row.block_m
        assert tile.token % (row.step_m or row.block_m) == 0
        for step in range(tile.step, tile.step + tile.steps):
            place = tile.group, tile.weight, step
            tokens.setdefault(place, []).extend(range(tile.token, tile.token + tile.tokens))
    assert {place: sorted(found) for place, found in tokens.items()} == {
        (index, weight, step): list(range(m))
        for index, (m, n, k) in enumerate(groups)
        for weight in range(0, n, row.block_n)
        for step in range(k // row.block_k)
    }
    used = {tile.worker for tile in tiles}
    assert used == set(range(len(used))) and len(used) <= workers
    sharers = Counter((tile.group, tile.weight, tile.token) for tile in tiles)
    assert max(sharers.values()) <= max(row.split_k, row.settings.get("share_k", 1))


def test_cuts_along_k_spread_few_tiles_evenly_over_the_workers():
    tiles = assigned(*ROWS[-1], [Group(128, 7168, 65536)], 132)
    steps = Counter()
    for tile in tiles:
        steps[tile.worker] += tile.steps
    assert max(steps.values()) <= 1.05 * steps.total() / 132


def test_no_sliver_of_a_tile_takes_up_a_sharers_place():
    tiles = assigned("H100", Wgmma(step_m=128, share_k=4), [Group(128, 4096, 7168)], 132)
    assert [(tile.worker, tile.steps) for tile in tiles] == [(worker, 14) for worker in range(128)]
