"""The search, on a made-up kernel whose times follow a formula."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import pytest

from fp4sub.boards import find_board
from fp4sub.kernels import KERNELS
from fp4sub.kernels.kernel import Kernel, Limit, OwnKeys, Space
from fp4sub.tuning import runner as outcomes
from fp4sub.tuning.log import Log, config_of
from fp4sub.tuning.search import Plan
from fp4sub.tuning.tuner import CHALLENGERS, ROUNDS, Tuner
from tests.tuning.replay import NamedCandidates, ReplayRunner

GEMM, DUAL = (find_board(name).target("H100") for name in ("gemm", "dual-gemm"))
SHAPES = GEMM.board.ranked
BEST_TILES = dict(zip(SHAPES, (256, 64, 32), strict=True))


@dataclass(frozen=True, kw_only=True)
class Toy(Kernel):
    tile: int = 128
    split: int = 1
    depth: int = 4
    hint: str = "none"

    name: ClassVar = "toy"
    choices: ClassVar = {
        "tile": (32, 64, 128, 256),
        "split": range(1, 9),
        "depth": range(2, 9),
        "hint": ("none", "first", "last"),
    }

    def broken_limits(self, target):
        if self.tile * self.depth > 768:
            yield Limit("depth", "it does not fit")

    def space(self, target, shape):
        details = {"depth": (self.depth + 1, self.depth - 1), "hint": self.choices["hint"]}
        return Space({"tile": self.choices["tile"], "split": (1, 2, 4, 16)}, details)


@dataclass(frozen=True, kw_only=True)
class Rival(Toy):
    name: ClassVar = "rival"


def formula(config, shape):
    cost = 1 + 0.3 * abs(math.log2(config.tile / BEST_TILES.get(shape, 64)))
    cost += 0.1 * abs(config.split - 2) + 0.9 / config.depth + 0.05 * (config.hint != "last")
    return 1e-5 * cost


@pytest.fixture
def tune(tmp_path, monkeypatch):
    monkeypatch.setitem(KERNELS, "toy", Toy)
    monkeypatch.setitem(KERNELS, "rival", Rival)

    def run(runner, budget=600, shapes=SHAPES, seeds=None, plans=None, edition="first"):
        plans = plans or [Plan(GEMM, (shape,), seeds or (Toy(),)) for shape in shapes]
        tuner = Tuner(
            plans, NamedCandidates(edition), runner, Log(tmp_path / "log"), lambda *_: None
        )
        return tuner.run(budget)

    return run


def winners(finals):
    return [config_of(final.winner.settings, OwnKeys()) for final in finals]


def test_finds_each_shapes_own_best(tune):
    assert winners(tune(ReplayRunner(formula, noise=0))) == [
        Toy(tile=256, split=2, depth=3, hint="last"),
        Toy(tile=64, split=2, depth=8, hint="last"),
        Toy(tile=32, split=2, depth=8, hint="last"),
    ]


def test_starts_from_the_row_in_use_and_tries_tilings_before_details(tune):
    tune(runner := ReplayRunner(formula, builders=1), shapes=SHAPES[1:2])
    assert runner.built[0] == Toy()
    first_detail = next(i for i, config in enumerate(runner.built) if config.hint != "none")
    assert len({(config.tile, config.split) for config in runner.built[:first_detail]}) == 4 * 3


def test_a_short_budget_still_has_both_phases_and_is_kept(tune):
    (final,) = tune(runner := ReplayRunner(formula, builders=1), budget=50, shapes=SHAPES[1:2])
    assert runner.clock() <= 50
    assert final.winner.settings["tile"] == 64
    assert final.winner.settings["depth"] > 4


def test_builds_only_what_can_work_and_each_only_once(tune):
    tune(runner := ReplayRunner(formula))
    assert not any(config.first_broken_limit(GEMM) for config in runner.built)
    assert len(set(runner.built)) == len(runner.built)
    assert set(runner.timed) == {(config, shape) for config in runner.built for shape in SHAPES}


def test_boards_share_the_builders_by_their_number_of_shapes(tune):
    plans = [Plan(GEMM, SHAPES[:1], (Toy(),)), Plan(DUAL, DUAL.board.ranked[:1], (Rival(),))]
    tune(runner := ReplayRunner(formula, builders=3), budget=20, plans=plans)
    counts = Counter(config.name for config in runner.built)
    assert counts.total() == 3 * 5
    assert abs(counts["toy"] - counts["rival"]) <= 1


@pytest.mark.parametrize(("factor", "kernel"), [(0.5, "rival"), (2, "toy")])
def test_the_faster_kernel_wins_and_gets_most_of_the_builds(tune, factor, kernel):
    runner = ReplayRunner(
        lambda c, s: formula(c, s) * (factor if c.name == "rival" else 1), builders=1
    )
    finals = tune(runner, budget=60, shapes=SHAPES[:1], seeds=(Toy(), Rival()))
    assert winners(finals)[0].name == kernel
    assert sum(config.name == kernel for config in runner.built) > 0.7 * len(runner.built)


def test_a_kernels_estimate_brings_a_distant_tiling_forward(tune, monkeypatch):
    monkeypatch.setattr(Toy, "estimate", lambda self, *_: self.tile / self.split)
    tune(runner := ReplayRunner(formula, builders=1), budget=12, shapes=SHAPES[:1])
    assert runner.built[1] == Toy(tile=32, split=4)


@pytest.mark.parametrize("noise", [0.002, 0.03])
def test_noise_alone_seldom_replaces_a_row(tune, noise):
    runners = (
        ReplayRunner(lambda *_: 1e-5, noise=noise, seed=s, machine=str(s)) for s in range(10)
    )
    finals = [final for runner in runners for final in tune(runner, budget=20)]
    assert sum(final.winner is not final.incumbent for final in finals) <= (noise > 0.01) * 3


def test_finalists_take_turns_with_the_incumbent(tune):
    tune(runner := ReplayRunner(formula), shapes=SHAPES[:1])
    size = CHALLENGERS + 1
    final = [config for config, _ in runner.timed[-ROUNDS * size :]]
    rounds = [set(final[start : start + size]) for start in range(0, len(final), size)]
    assert all(each == rounds[0] and len(each) == size and Toy() in each for each in rounds)


@pytest.mark.parametrize("outcome", [outcomes.WRONG, outcomes.CRASHED, outcomes.HUNG])
def test_a_failure_is_logged_and_never_wins(tune, tmp_path, outcome):
    finals = tune(ReplayRunner(lambda c, s: outcome if c.split == 2 else formula(c, s)))
    assert [config.split for config in winners(finals)] == [1, 1, 1]
    failed = [trial for trial in Log(tmp_path / "log").trials() if trial.outcome == outcome]
    assert {(trial.settings["split"], trial.seconds) for trial in failed} == {(2, None)}


def test_a_setting_that_hangs_costs_little_of_the_budget(tune):
    runner = ReplayRunner(lambda c, s: outcomes.HUNG if c.split == 2 else formula(c, s))
    tune(runner, budget=45)
    assert sum(config.split == 2 for config, _ in runner.timed) == 1


def test_a_finalist_that_fails_only_now_and_then_is_dropped(tune):
    calls = Counter()

    def racy(config, shape):
        calls[config] += 1
        return outcomes.WRONG if config != Toy() and calls[config] == 5 else formula(config, shape)

    assert winners(tune(ReplayRunner(racy), shapes=SHAPES[:1])) == [Toy()]


def test_an_incumbent_that_is_wrong_gives_way_to_a_slower_row(tune):
    runner = ReplayRunner(lambda c, s: outcomes.WRONG if c == Toy() else 1.0)
    (final,) = tune(runner, budget=20, shapes=SHAPES[:1])
    assert final.incumbent.seconds is None
    assert final.winner.seconds == pytest.approx(1, rel=0.01)


def test_an_incumbent_that_hung_once_is_not_replaced_unmeasured(tune):
    failures = [outcomes.HUNG]
    runner = ReplayRunner(lambda c, s: 1.0 if c != Toy() else failures.pop() if failures else 0.5)
    assert winners(tune(runner, budget=30, shapes=SHAPES[:1])) == [Toy()]


def test_a_budget_too_short_for_one_build_decides_nothing(tune):
    assert [final.winner.seconds for final in tune(ReplayRunner(formula), budget=2)] == [None] * 3


def test_a_search_resumes_and_repeats_only_its_finalists(tune, tmp_path):
    tune(first := ReplayRunner(formula), budget=15, shapes=SHAPES[:1])
    with (tmp_path / "log").open("a") as log:
        log.write('fp4sub-tuning-1 trial {"board": "ge')
    finals = tune(second := ReplayRunner(formula), shapes=SHAPES[:1])
    assert len({config for config, _ in first.timed} & set(second.built)) <= 1 + CHALLENGERS
    assert winners(finals) == [Toy(tile=256, split=2, depth=3, hint="last")]


@pytest.mark.parametrize("change", ["machine", "compiler", "edition"])
def test_results_from_another_gpu_compiler_or_source_are_not_resumed(tune, change):
    tune(first := ReplayRunner(formula), budget=15)
    second = ReplayRunner(formula, **({change: "other"} if change != "edition" else {}))
    tune(second, budget=15, edition="other" if change == "edition" else "first")
    assert second.built == first.built


def in_place(shapes=SHAPES, seed=None):
    return [Plan(GEMM, shapes, (seed or Toy(),), row="")]


def by_tile(**times):
    """Microseconds on each of SHAPES, for the tiles that are named. Any other takes 10."""

    def answer(config, shape):
        time = times.get(f"tile{config.tile}", (10, 10, 10))[SHAPES.index(shape)]
        return time if isinstance(time, str) else time * 1e-6

    return answer


def test_a_row_in_place_is_tuned_for_the_geometric_mean(tune):
    (final,) = tune(
        ReplayRunner(by_tile(tile64=(9, 9, 9), tile32=(5, 10.5, 10.5))), plans=in_place()
    )
    assert final.winner.settings["tile"] == 32
    assert final.winner.seconds == pytest.approx((5 * 10.5 * 10.5) ** (1 / 3) * 1e-6, rel=0.01)
    assert final.winner.by_shape == pytest.approx([5e-6, 10.5e-6, 10.5e-6], rel=0.01)


@pytest.mark.parametrize("flaw", [11.5, outcomes.WRONG, outcomes.HUNG])
@pytest.mark.parametrize("where", range(3))
def test_one_slow_or_failing_shape_rules_a_candidate_out(tune, flaw, where):
    flawed = [flaw if index == where else 1 for index in range(3)]
    (final,) = tune(ReplayRunner(by_tile(tile64=(9, 9, 9), tile32=flawed)), plans=in_place())
    assert final.winner.settings["tile"] == 64


def test_a_candidate_that_is_wrong_for_one_row_does_not_take_another(tune):
    runner = ReplayRunner(by_tile(tile64=(9, 9, 9), tile32=(1, 1, outcomes.WRONG)))
    finals = tune(runner, plans=[*in_place(SHAPES[:2]), Plan(GEMM, SHAPES[2:], (Toy(),))])
    assert [final.winner.settings["tile"] for final in finals] == [64, 64]


def test_a_shape_that_proves_slow_only_in_the_final_rules_it_out_too(tune):
    calls = Counter()

    def lucky_at_first(config, shape):
        calls[config, shape] += 1
        return by_tile(tile64=(1, 1, 12 if calls[config, shape] > 1 else 10))(config, shape)

    (final,) = tune(ReplayRunner(lucky_at_first), plans=in_place())
    assert final.challengers
    assert final.winner is final.incumbent


def test_the_shape_that_rules_most_out_is_timed_first(tune):
    tune(runner := ReplayRunner(by_tile(tile32=(20, 9, 9)), builders=1), plans=in_place())
    timings = Counter(config for config, _ in runner.timed if config.tile == 32)
    assert list(timings.values()) == [3, *[1] * (len(timings) - 1)]
    assert len(timings) > 2


def test_a_challenger_that_has_lost_is_timed_no_more(tune):
    calls = Counter()

    def lucky_at_first(config, shape):
        calls[config] += 1
        return 1e-5 if config == Toy() else 2e-5 if calls[config] > 1 else 0.9e-5

    tune(ReplayRunner(lucky_at_first), shapes=SHAPES[:1])
    assert calls.pop(Toy()) == 1 + ROUNDS
    assert max(calls.values()) == 1 + 2


def test_a_row_in_place_resumes(tune):
    tune(first := ReplayRunner(formula), budget=15, plans=in_place(SHAPES[1:]))
    (final,) = tune(second := ReplayRunner(formula), plans=in_place(SHAPES[1:]))
    assert len({config for config, _ in first.timed} & set(second.built)) <= 1 + CHALLENGERS
    assert final.winner.settings["tile"] in (32, 64)
    assert (final.winner.settings["depth"], final.winner.settings["split"]) == (8, 2)


@dataclass(frozen=True, kw_only=True)
class Grouped(Toy):
    max_groups: int = 16

    def space(self, target, shape):
        return Space({"tile": (shape.extents["m"],)}, {"max_groups": (len(shape.groups),)})


def test_a_row_in_place_keeps_its_room_for_groups_and_suits_its_tallest_shape(tune):
    shapes = [GEMM.board.shape(f"m: {m}; n: 8; k: 256") for m in (32, 64, 256)]
    plans = [*in_place(tuple(shapes[:2]), Grouped()), Plan(GEMM, (shapes[2],), (Grouped(),))]
    runner = ReplayRunner(lambda config, _: 1e-6 * config.max_groups * (1 + abs(config.tile - 64)))
    row, own = tune(runner, plans=plans)
    assert (row.winner.settings["tile"], row.winner.settings["max_groups"]) == (64, 16)
    assert own.winner.settings["max_groups"] == 1
