"""Real worker processes, which check values and outlive what a candidate does to them."""

import os
import subprocess
import sys
import time

import pytest

from fp4sub.boards import find_board
from fp4sub.tuning import runner as outcomes
from fp4sub.tuning.candidates import Candidate
from fp4sub.tuning.runner import Runner
from tests.test_processes import ROOT, assert_they_end

TARGET = find_board("gemm").target("H100")
SHAPE = TARGET.board.shape("m: 3; n: 16; k: 256")
WORKER = "tests.tuning.cpu_worker:CpuWorker"
RIGHT = "return gemm(data, 7)"


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    with Runner(TARGET.gpu, tmp_path_factory.mktemp("scratch"), WORKER) as opened:
        yield opened


@pytest.fixture
def candidate(tmp_path):
    def write(body=RIGHT, at_import=""):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.py"
        path.write_text(
            "import os, signal, time, torch\nfrom tests.tuning.cpu_worker import gemm\nseen = {}\n"
            f"{at_import}\ndef custom_kernel(data):\n    {body}\n"
        )
        return Candidate(None, path, generic=True)

    return write


def timed(runner, candidate):
    runner.start_timing(candidate, TARGET, SHAPE, 2)
    ((built, result),) = runner.wait(None)
    assert built is None
    return result


@pytest.mark.parametrize(
    ("body", "outcome", "reason"),
    [
        ("return data[-1]", outcomes.WRONG, "48 of 48 values are wrong"),
        ("return gemm(data, 1).mul_(1.01)", outcomes.WRONG, "values are wrong"),
        ("return gemm(seen.setdefault(0, data), 1)", outcomes.WRONG, "new addresses"),
        (
            "return seen.setdefault(0, data[-1].clone()).copy_(gemm(data, 1))",
            outcomes.WRONG,
            "the same buffer",
        ),
        # The board's scales are whole numbers, so only the full-range inputs show this up.
        (
            "return gemm((*data[:2], data[2].float().round(), *data[3:]), 1)",
            outcomes.WRONG,
            "on full-range inputs",
        ),
        (
            "data[1].view(torch.uint8).zero_(); return gemm(data, 1)",
            outcomes.WRONG,
            "changed an input",
        ),
        ("raise ValueError('no room')", outcomes.REFUSED, "no room"),
        ("os.kill(os.getpid(), signal.SIGKILL)", outcomes.CRASHED, "SIGKILL"),
        ("time.sleep(600)", outcomes.HUNG, "no result"),
    ],
)
def test_a_bad_candidate_gets_no_time_and_does_not_harm_the_next(
    runner, candidate, body, outcome, reason
):
    result = timed(runner, candidate(body))
    assert (result.outcome, result.best) == (outcome, None)
    assert reason in result.reason
    assert timed(runner, candidate()).best == pytest.approx(7e-6)


def test_a_candidate_that_returns_fp32_is_timed(runner, candidate):
    assert timed(runner, candidate("return gemm(data, 7).float()")).outcome == outcomes.TIMED


def test_one_worker_serves_every_sound_candidate(runner, candidate):
    pids = {timed(runner, candidate("raise ValueError(os.getpid())")).reason for _ in range(3)}
    assert len(pids) == 1


@pytest.mark.parametrize(
    ("at_import", "reason"),
    [
        ("raise RuntimeError('ninja\\na.cu(3): error: no such name\\nstopped')", "no such name"),
        ("os._exit(9)", "exit status 9"),
    ],
)
def test_a_failed_build_gives_its_cause_and_the_builder_goes_on(
    runner, candidate, at_import, reason
):
    results = []
    for each in candidate(at_import=at_import), candidate():
        runner.start_build(each)
        ((built, result),) = runner.wait(None)
        assert built == each
        results.append(result)
    assert [result.outcome for result in results] == [outcomes.NOT_BUILT, outcomes.BUILT]
    assert results[0].reason.endswith(reason)


def test_timing_goes_on_during_a_build_and_the_build_can_be_stopped(runner, candidate, tmp_path):
    pid = tmp_path / "pid"
    endless = f"os.symlink(str(os.getpid()), {str(pid)!r}); time.sleep(600)"
    runner.start_build(candidate(at_import=endless))
    assert timed(runner, candidate()).outcome == outcomes.TIMED
    while not pid.is_symlink():
        time.sleep(0.05)
    runner.stop_builds()
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.readlink().name), 0)


def test_a_candidate_that_hangs_does_not_outlive_a_tuner_that_is_killed(candidate, tmp_path):
    hanging = candidate("print(os.getpid(), flush=True); time.sleep(600)")
    program = (
        "from pathlib import Path\nfrom tests.tuning.test_runner import *\n"
        f"with Runner(TARGET.gpu, Path({str(tmp_path)!r}), WORKER) as runner:\n"
        f"    timed(runner, Candidate(None, Path({str(hanging.path)!r}), True))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=ROOT, stderr=subprocess.PIPE
    ) as tuner:
        pid = next(int(line) for line in tuner.stderr if line.strip().isdigit())
        tuner.kill()
    assert_they_end([pid])


def test_the_timer_loads_the_builders_library_even_if_two_sources_share_a_name(runner, candidate):
    def returning(microseconds):
        source = f'extern "C" int cost() {{ return {microseconds}; }} // {os.getpid()}'
        build = (
            "import ctypes\nfrom torch.utils.cpp_extension import load_inline\n"
            f"library = ctypes.CDLL(load_inline('same', {source!r}, is_python_module=False, "
            "no_implicit_headers=True))"
        )
        return candidate("return gemm(data, library.cost())", build)

    for microseconds in 3, 5:
        runner.start_build(each := returning(microseconds))
        assert runner.wait(None)[0][1].outcome == outcomes.BUILT
        assert timed(runner, each).best == pytest.approx(microseconds * 1e-6)
