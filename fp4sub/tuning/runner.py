"""What the tuner asks of a machine."""

from typing import NamedTuple, Protocol

from fp4sub.boards import Shape, Target
from fp4sub.tuning.candidates import Candidate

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


class Runner(Protocol):
    """Builds up to `builders` candidates at once, and meanwhile times one."""

    machine: str
    compiler: str
    builders: int

    def clock(self) -> float:
        """Seconds since the runner was opened."""

    def start_build(self, candidate: Candidate) -> None: ...

    def start_timing(
        self, candidate: Candidate, target: Target, shape: Shape, samples: int
    ) -> None: ...

    def wait(self, timeout: float | None) -> list[tuple[Candidate | None, Result]]:
        """Whatever finishes first: each build with its candidate, and a timing with None."""

    def stop_builds(self) -> None: ...
