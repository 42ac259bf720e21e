"""The lab of this machine: long-lived workers, each replaced only when it hangs or crashes."""

import math
import multiprocessing
import os
import pkgutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import connection
from pathlib import Path
from typing import Any, NamedTuple

from fp4sub.boards import Gpu, Shape, Target
from fp4sub.boards.gpus import MI355X
from fp4sub.errors import Fp4subError, MissingError
from fp4sub.harness.worker import detach, exit_cause
from fp4sub.toolchain import cuda_home, require
from fp4sub.tuning.candidates import Candidate
from fp4sub.tuning.lab import CRASHED, HUNG, NOT_BUILT, NOT_RUN, Result

STATION = "fp4sub.tuning.station:Station"
MAX_BUILDERS = 16  # one that compiles Triton holds a context on the GPU
PATIENCE_SECONDS = 120  # as long as the runners give a build


class Running(NamedTuple):
    """A worker's word that a candidate has the GPU, and for how long it may."""

    seconds: float


class Worker:
    """Serves one request at a time, in a process that is forked with torch already imported."""

    def __init__(self, station: str, scratch: Path, niceness: int = 0) -> None:
        self._arguments = station, scratch, niceness
        self.deadline = math.inf
        self._running = False
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["torch"])
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, *self._arguments))
        self._process.start()
        theirs.close()

    def ask(self, method: str, *arguments: object) -> None:
        if self.pipe.closed or not self._process.is_alive():
            self.stop()
            self._start()
        self.pipe.send((method, arguments))
        self.deadline, self._running = time.monotonic() + PATIENCE_SECONDS, False

    def answer(self) -> Any:
        """None until there is one."""
        try:
            while self.pipe.poll():
                message = self.pipe.recv()
                if isinstance(message, Fp4subError):
                    raise message
                if not isinstance(message, Running):
                    if isinstance(message, Result) and message.outcome == CRASHED:
                        self.stop()  # the error sticks to the process
                    return message
                self.deadline, self._running = time.monotonic() + message.seconds, True
        except (EOFError, ConnectionError):
            self._process.join(1)
            cause = exit_cause(self._process.exitcode)
            return self._lose(CRASHED, f"the worker ended with {cause}")
        return self._lose(HUNG, "it gave no result") if time.monotonic() > self.deadline else None

    def _lose(self, outcome: str, reason: str) -> Result:
        self.stop()
        return Result(outcome if self._running else NOT_RUN, reason)

    def interrupt(self) -> None:
        if not self.pipe.closed:
            self.pipe.close()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid or 0, signal.SIGTERM)  # ninja then ends its compilers
            self._process.kill()

    def stop(self) -> None:
        self.interrupt()
        self._process.join(PATIENCE_SECONDS)


class LocalLab:
    def __init__(self, gpu: Gpu, scratch: Path, station: str = STATION) -> None:
        require("torch")
        self._opened = time.monotonic()
        self._gpu, self._station, self._scratch = gpu, station, scratch
        self.builders = max(1, min(len(os.sched_getaffinity(0)) - 1, MAX_BUILDERS))
        self._workers: list[Worker] = []
        self._jobs: dict[Worker, Candidate | None] = {}

    def __enter__(self) -> "LocalLab":
        if self._gpu != MI355X:
            os.environ["CUDA_HOME"] = str(cuda_home())
        try:
            self._workers.append(Worker(self._station, self._scratch))
            self._ask(self._workers[0], None, "identify", self._gpu)
            for _ in range(self.builders):
                self._workers.append(Worker(self._station, self._scratch, niceness=10))
            answer: Any = self.wait(None)[0][1]
            if isinstance(answer, Result):
                raise MissingError(f"the GPU cannot be used: {answer.reason}.")
        except BaseException:
            self.__exit__()
            raise
        self.machine, self.compiler = answer
        return self

    def __exit__(self, *_: object) -> None:
        self._stop(self._workers)

    def clock(self) -> float:
        return time.monotonic() - self._opened

    def start_build(self, candidate: Candidate) -> None:
        idle = next(worker for worker in self._workers[1:] if worker not in self._jobs)
        self._ask(idle, candidate, "build", candidate.path)

    def start_timing(
        self, candidate: Candidate, target: Target, shape: Shape, samples: int
    ) -> None:
        self._ask(self._workers[0], None, "time", candidate.path, target, shape, samples)

    def wait(self, timeout: float | None) -> list[tuple[Candidate | None, Result]]:
        end = time.monotonic() + (math.inf if timeout is None else timeout)
        done: list[tuple[Candidate | None, Result]] = []
        while self._jobs and not done and time.monotonic() < end:
            soonest = min(end, *(worker.deadline for worker in self._jobs))
            connection.wait([worker.pipe for worker in self._jobs], soonest - time.monotonic())
            for worker in list(self._jobs):
                if (result := worker.answer()) is not None:
                    built = self._jobs.pop(worker)
                    lost = built and result.outcome == NOT_RUN
                    done.append((built, result._replace(outcome=NOT_BUILT) if lost else result))
        return done

    def stop_builds(self) -> None:
        self._stop(self._workers[1:])

    def _ask(self, worker: Worker, built: Candidate | None, *request: Any) -> None:
        worker.ask(*request)
        self._jobs[worker] = built

    def _stop(self, workers: list[Worker]) -> None:
        for worker in workers:
            worker.interrupt()
            self._jobs.pop(worker, None)
        for worker in workers:
            worker.stop()


def _serve(pipe: Any, station: str, scratch: Path, niceness: int) -> None:
    detach()
    os.nice(niceness)
    make: Callable[..., object] = pkgutil.resolve_name(station)
    served = make(scratch, lambda seconds: pipe.send(Running(seconds)))
    with suppress(EOFError, ConnectionError):
        while True:
            method, arguments = pipe.recv()
            try:
                pipe.send(getattr(served, method)(*arguments))
            except Fp4subError as error:
                pipe.send(error)
