import pytest

from fp4sub.boards import find_board
from fp4sub.history.results import Contests, Result, Time
from fp4sub.history.timing_changes import timing_changes

BOARD = find_board("gemm")


def result(*means, error=0.1, mode="benchmark", gpu="NVIDIA", **fields):
    shapes = map(BOARD.spec, BOARD.ranked)
    times = tuple(Time(shape, mean, error) for shape, mean in zip(shapes, means, strict=False))
    return Result(mode=mode, gpu=gpu, times=times, **fields)


def verdicts(olds, news):
    return [c.verdict for timings in timing_changes(olds, news, BOARD) for c in timings.changes]


def test_each_shape_and_the_geomean_are_judged_against_the_noise():
    found = verdicts([result(10, 10, 10)], [result(8, 10.2, 10.4)])
    assert found == ["faster", "within noise", "slower", "faster"]


def test_without_errors_the_noise_is_unknown():
    assert set(verdicts([result(10, error=None)], [result(8)])) == {"noise unknown"}


@pytest.mark.parametrize("other", [{"mode": "ranked"}, {"gpu": "B200"}, {"method": "one call"}])
def test_other_modes_gpus_and_methods_are_never_compared(other):
    old, new = result(10, 10, 10), result(5, 5, 5, **other)
    assert verdicts([old], [new]) == []
    assert len(Contests(BOARD).best({"old": [old], "new": [new]})) == 2


def test_geomeans_over_different_shapes_are_not_compared():
    assert verdicts([result(10, 10, 10)], [result(5)]) == ["faster"]


def test_a_failure_voids_earlier_times_and_is_never_the_best():
    failed = result(1, 1, 1, failures=("wrong",))
    assert verdicts([result(10, 10, 10)], [result(5, 5, 5), failed]) == []
    slow = result(10, 10, 10)
    assert Contests(BOARD).best({"a": [slow], "b": [result(5, 5, 5), failed]}) == {("a", slow)}


def test_a_result_that_lacks_a_ranked_shape_is_never_the_best():
    assert Contests(BOARD).best({"a": [result(1, 1)]}) == set()


def test_a_shape_that_the_board_lacks_goes_by_its_own_text():
    old, new = (Result(mode="ranked", gpu="B200", times=(Time("m: x", t),)) for t in (1, 2))
    assert timing_changes([old], [new], BOARD)[0].changes[0].shape == "m: x"
