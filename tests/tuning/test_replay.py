"""The search, on the times in µs that `fp4sub tune` measured on an H100 80GB HBM3.

Each row of the recording is a configuration, and the first is the one that was in use. The kernel
is rebuilt from the columns, so the recording stays valid when the real kernel's keys change.
"""

import csv
from dataclasses import make_dataclass
from pathlib import Path
from statistics import geometric_mean

import pytest

from fp4sub.boards import find_board
from fp4sub.kernels.kernel import Kernel, Space
from fp4sub.tuning.log import MAX_SLOWDOWN, Log
from fp4sub.tuning.search import Plan
from fp4sub.tuning.tuner import Tuner
from tests.tuning.replay import BUILD_SECONDS, NamedCandidates, ReplayRunner

TARGET = find_board("dual-gemm").target("H100")
RECORDING = Path(__file__).with_name("dual_gemm_on_h100.csv")
ROWS = list(csv.DictReader(RECORDING.read_text().splitlines()))
SHAPES = {TARGET.board.shape(column): column for column in ROWS[0] if ":" in column}
KEYS = [column for column in ROWS[0] if ":" not in column]
TILING = ("block_m", "block_n", "split_k")


class Recorded(make_dataclass("Keys", KEYS, bases=(Kernel,), frozen=True, kw_only=True)):
    name = "recorded"

    def space(self, target, shape):
        values = {key: sorted({settings[key] for settings in SETTINGS}) for key in KEYS}
        return Space({key: values.pop(key) for key in TILING}, values)

    def adjusted(self, changes, target):
        """The nearest recorded configuration that has the changes."""
        own = self.settings.items()
        fitting = [settings for settings in SETTINGS if changes.items() <= settings.items()]
        return Recorded(**min(fitting, key=lambda s: len(s.items() - own))) if fitting else None


SETTINGS = [
    {key: int(row[key]) if row[key].isdigit() else row[key] for key in KEYS} for row in ROWS
]
CONFIGS = [Recorded(**settings) for settings in SETTINGS]
TIMES = {
    shape: {config: float(row[column]) * 1e-6 for config, row in zip(CONFIGS, ROWS, strict=True)}
    for shape, column in SHAPES.items()
}


def gap(configs):
    """How much slower than the best recorded these are, one for each shape."""
    pairs = zip(TIMES.values(), configs, strict=True)
    return geometric_mean(times[config] / min(times.values()) for times, config in pairs) - 1


@pytest.mark.parametrize(("share_of_builds", "margin"), [(0.25, 0.02), (1, 0.01)])
def test_the_search_comes_close_to_the_best_recorded_times(tmp_path, share_of_builds, margin):
    runner = ReplayRunner(lambda config, shape: TIMES[shape][config], noise=0.004)
    plans = [Plan(TARGET, (shape,), (CONFIGS[0],)) for shape in SHAPES]
    budget = share_of_builds * len(CONFIGS) * BUILD_SECONDS / runner.builders
    finals = Tuner(plans, NamedCandidates(), runner, Log(tmp_path / "log"), lambda *_: None).run(
        budget
    )

    winners = [Recorded(**{key: final.winner.settings[key] for key in KEYS}) for final in finals]
    assert gap(winners) < margin < gap([CONFIGS[0]] * len(SHAPES)) / 3
    assert runner.clock() <= budget


def test_one_row_for_all_the_shapes_comes_close_to_the_best_with_few_timings(tmp_path):
    def seconds(config):
        return geometric_mean(times[config] for times in TIMES.values())

    before, after, timings = [], [], []
    for index, start in enumerate(sorted(CONFIGS, key=seconds)[5:50:5]):
        fair = [c for c in CONFIGS if all(t[c] <= MAX_SLOWDOWN * t[start] for t in TIMES.values())]
        runner = ReplayRunner(lambda config, shape: TIMES[shape][config], noise=0.004)
        plan, log = Plan(TARGET, tuple(SHAPES), (start,), row=""), Log(tmp_path / str(index))
        budget = len(CONFIGS) * BUILD_SECONDS / runner.builders / 2
        (final,) = Tuner([plan], NamedCandidates(), runner, log, lambda *_: None).run(budget)

        winner = Recorded(**{key: final.winner.settings[key] for key in KEYS})
        before.append(seconds(start) / min(map(seconds, fair)))
        after.append(seconds(winner) / min(map(seconds, fair)))
        timings.append(len(list(log.trials())) / final.tried / len(SHAPES))
    assert geometric_mean(after) < 1.01 < geometric_mean(before)
    assert geometric_mean(timings) < 0.6
