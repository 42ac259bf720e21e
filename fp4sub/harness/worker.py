"""Run a job in a child process, so that a submission that crashes or hangs stops only that."""

import gc
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from fp4sub.errors import Fp4subError, SubmissionError
from fp4sub.harness.jobs import Job
from fp4sub.toolchain import require

PATIENCE_SECONDS = 300  # between two reports; the boards allow as much for a whole stage


def run(function: str, job: Job, patience: float = PATIENCE_SECONDS) -> Iterator[Any]:
    """Yield what `function(job)` yields. Only the child imports `function`, a `module:name`."""
    require("torch")
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(function, job, sender))
    child.start()
    sender.close()
    try:
        while True:
            if not receiver.poll(patience):
                raise SubmissionError(f"the submission hangs: no result in {patience:.0f} s.")
            try:
                report = receiver.recv()
            except EOFError:
                child.join()
                cause = exit_cause(child.exitcode)
                raise SubmissionError(f"the submission crashed ({cause}).") from None
            if report is None:
                child.join(patience)  # profilers and sanitizers report as the process exits
                return
            if isinstance(report, Fp4subError):
                raise report
            yield report
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid or 0, signal.SIGKILL)  # compilers that it started go with it
        child.kill()
        child.join()


def detach() -> None:
    """Give a child a process group that ends with its parent. It prints only to stderr."""
    os.setsid()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    parent = multiprocessing.parent_process()
    assert parent is not None
    # A shell waits for the parent's pipe to close. A thread would need the GIL, which a spinning
    # submission can hold.
    quiet = subprocess.DEVNULL
    watch = "read -r _; kill -s KILL 0"
    subprocess.Popen(watch, shell=True, stdin=parent.sentinel, stdout=quiet, stderr=quiet)


def exit_cause(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return signal.Signals(-exit_code).name
    return f"exit status {exit_code}"


def _serve(function: str, job: Job, sender: Connection) -> None:
    detach()
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # or torch's idle threads slow a busy CPU
    try:
        gc.disable()  # importing torch makes no garbage, and looking for it takes 0.2 s
        work = pkgutil.resolve_name(function)
        gc.freeze()
        gc.enable()
        for report in work(job):
            sender.send(report)
        sender.send(None)
    except Fp4subError as error:
        sender.send(error)
