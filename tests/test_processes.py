"""A child runs the functions at the top of this file."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from fp4sub import processes
from fp4sub.errors import InputError, SubmissionError

MODULE = "tests.test_processes"
ROOT = Path(__file__).parents[1]


def count(most):
    print("chatter")
    yield from range(most)


def refuse(_):
    yield 1
    raise InputError("no good")


def crash(_):
    yield os.kill(os.getpid(), signal.SIGSEGV)


def leave(_):
    yield sys.exit(0)


def hang(_):
    """As a submission can: with a compiler running, and holding the GIL."""
    yield os.getpid(), subprocess.Popen(["sleep", "600"]).pid
    ctypes.PyDLL(None).sleep(600)


def hurry(_):
    processes.heartbeat(patience=0.01)
    yield time.sleep(600)


def assert_they_end(pids):
    def is_running(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
        return state.strip()[:1] not in (b"", b"Z")

    deadline = time.monotonic() + 30
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def test_reports_arrive_in_order_and_what_the_child_prints_stays_out_of_stdout():
    program = f"from fp4sub import processes; print(*processes.run('{MODULE}:count', 3))"
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("0 1 2\n", "chatter\n")


def test_an_error_crosses_over_with_its_type():
    reports = processes.run(f"{MODULE}:refuse", None)
    assert next(reports) == 1
    with pytest.raises(InputError, match="no good"):
        next(reports)


@pytest.mark.parametrize(("function", "cause"), [("crash", "SIGSEGV"), ("leave", "exit status 0")])
def test_a_crash_is_reported_with_its_cause(function, cause):
    with pytest.raises(SubmissionError, match=f"crashed .{cause}"):
        list(processes.run(f"{MODULE}:{function}", None))


def test_a_hang_is_reported_and_ended(monkeypatch):
    reports = processes.run(f"{MODULE}:hang", None)
    pids = next(reports)
    later = time.monotonic() + 301
    monkeypatch.setattr(processes, "time", SimpleNamespace(monotonic=lambda: later))
    with pytest.raises(SubmissionError, match="hangs: no result in 300 s"):
        next(reports)
    assert_they_end(pids)


def test_a_heartbeat_sets_a_new_deadline():
    with pytest.raises(SubmissionError, match="no result in 0 s"):
        list(processes.run(f"{MODULE}:hurry", None))


def test_the_child_and_its_children_die_with_the_parent():
    program = (
        "from fp4sub import processes\n"
        f"for pids in processes.run('{MODULE}:hang', None): print(*pids, flush=True)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=ROOT, stdout=subprocess.PIPE
    ) as parent:
        pids = list(map(int, parent.stdout.readline().split()))
        parent.kill()
    assert len(pids) == 2
    assert_they_end(pids)
