"""Build and time candidates in long-lived workers, each replaced only when it hangs or crashes."""

import math
import os
import pkgutil
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from fp4sub import processes
from fp4sub.boards import Gpu, Shape, Target
from fp4sub.boards.gpus import MI355X
from fp4sub.errors import MissingError
from fp4sub.processes import Child, CrashError, HangError
from fp4sub.toolchain import cuda_home, require
from fp4sub.tuning.candidates import Candidate

WORKER = "fp4sub.tuning.worker:Worker"
MAX_BUILDERS = 16  # one that compiles Triton holds a context on the GPU
PATIENCE_SECONDS = 120  # as long as the service gives a build
_TIMER = 0  # the index of the worker that times; the others build

BUILT, TIMED = "built", "timed"
NOT_BUILT = "did not build"
NOT_RUN = "did not run"  # for a reason other than its own kernel, such as too little memory
REFUSED, WRONG, CRASHED, HUNG = "raised an error", "gave wrong values", "crashed", "hung"
FATAL = WRONG, CRASHED, HUNG  # faults in the kernel, which may strike on any other shape


class Result(NamedTuple):
    outcome: str
    reason: str = ""
    best: float | None = None  # seconds per call
    mean: float | None = None


class Runner:
    """Builds up to `builders` candidates at once, and times another beside them."""

    def __init__(self, gpu: Gpu, scratch: Path, worker: str = WORKER) -> None:
        require("torch")
        self._opened = time.monotonic()
        self._gpu, self._worker, self._scratch = gpu, worker, scratch
        self.builders = max(1, min(len(os.sched_getaffinity(0)) - 1, MAX_BUILDERS))
        self._children: dict[int, Child] = {}
        self._jobs: dict[int, Candidate | None] = {}  # what each busy worker builds, if anything

    def __enter__(self) -> Self:
        if self._gpu != MI355X:
            os.environ["CUDA_HOME"] = str(cuda_home())
        try:
            self._ask(_TIMER, None, "identify", self._gpu)
            for index in range(1, 1 + self.builders):
                self._child(index)
            answer: Any = self.wait(None)[0][1]
            if isinstance(answer, Result):
                raise MissingError(f"the GPU cannot be used: {answer.reason}.")
        except BaseException:
            self.__exit__()
            raise
        self.machine, self.compiler = answer
        return self

    def __exit__(self, *_: object) -> None:
        self._stop(self._children)

    def clock(self) -> float:
        """Seconds since the runner was opened."""
        return time.monotonic() - self._opened

    def start_build(self, candidate: Candidate) -> None:
        idle = next(index for index in range(1, 1 + self.builders) if index not in self._jobs)
        self._ask(idle, candidate, "build", candidate.path)

    def start_timing(
        self, candidate: Candidate, target: Target, shape: Shape, samples: int
    ) -> None:
        self._ask(_TIMER, None, "time", candidate.path, target, shape, samples)

    def wait(self, timeout: float | None) -> list[tuple[Candidate | None, Result]]:
        """Whatever finishes first: each build with its candidate, and a timing with None."""
        end = time.monotonic() + (math.inf if timeout is None else timeout)
        done: list[tuple[Candidate | None, Result]] = []
        while self._jobs and not done and time.monotonic() < end:
            processes.wait([self._children[index] for index in self._jobs], end)
            for index in list(self._jobs):
                if result := self._result(index):
                    done.append((self._jobs.pop(index), result))
        return done

    def stop_builds(self) -> None:
        self._stop(self._children.keys() - {_TIMER})

    def _child(self, index: int) -> Child:
        if index in self._children and not self._children[index].is_alive:
            self._stop([index])
        if index not in self._children:
            self._children[index] = Child(forked=True, niceness=0 if index == _TIMER else 10)
        return self._children[index]

    def _ask(self, index: int, built: Candidate | None, *request: object) -> None:
        arguments = self._worker, self._scratch, *request
        self._child(index).ask(f"{__name__}:_serve", *arguments, patience=PATIENCE_SECONDS)
        self._jobs[index] = built

    def _result(self, index: int) -> Any:
        """None until there is one. Only after a worker's heartbeat is a kernel to blame."""
        child = self._children[index]
        try:
            message = child.receive()
        except (CrashError, HangError) as error:
            child.stop()
            lost = Result(HUNG, "it gave no result")
            if isinstance(error, CrashError):
                lost = Result(CRASHED, f"the worker ended with {error.args[0]}")
            blameless = NOT_RUN if index == _TIMER else NOT_BUILT
            return lost if child.sent_heartbeat else lost._replace(outcome=blameless)
        if message and isinstance(message.value, Result) and message.value.outcome == CRASHED:
            child.stop()  # a GPU's fault sticks to the process
        return message and message.value

    def _stop(self, indices: Iterable[int]) -> None:
        children = {index: self._children.pop(index) for index in list(indices)}
        for index, child in children.items():
            child.interrupt()
            self._jobs.pop(index, None)
        for child in children.values():
            child.stop()


def _serve(worker: str, scratch: Path, method: str, *arguments: object) -> object:
    return getattr(_worker(worker, scratch), method)(*arguments)


@cache
def _worker(name: str, scratch: Path) -> object:
    return pkgutil.resolve_name(name)(scratch)
