"""What the emulator says about a run. The command line imports this, so it stays light."""

from dataclasses import dataclass
from typing import Literal, NoReturn

from fp4sub.errors import SubmissionError

# runtime/machine.h describes them, in this order. The first is the default.
Schedule = Literal["late", "eager", "random", "ahead"]
SCHEDULES: tuple[Schedule, ...] = ("late", "eager", "random", "ahead")

BLIND_SPOTS = (
    "speed, weak memory ordering, the rounding inside tensor cores and approximations, "
    "faults of ptxas, or races that its schedules do not provoke"
)


@dataclass(frozen=True)
class Line:
    file: str
    number: int
    text: str


@dataclass(frozen=True)
class Fault:
    kind: str
    message: str
    kernel: str | None = None
    block: tuple[int, int, int] | None = None
    warp: int | None = None
    source: tuple[Line, ...] = ()  # from the instruction outwards, through what it is inlined into

    def __str__(self) -> str:
        place = f" in {self.kernel}" if self.kernel else ""
        if self.block is not None:
            place += f", block {self.block}, warp {self.warp}"
        first, *details = self.message.splitlines()
        source = [f"{line.file}:{line.number}: {line.text}" for line in self.source]
        return "\n  ".join((f"{self.kind}{place}: {first}", *source, *details))


@dataclass(frozen=True)
class Counts:
    """Of one call. The busiest SM's figures are added up over its launches."""

    launches: int = 0
    mma_flops: int = 0  # padding included
    bytes_loaded: int = 0  # from global memory, by each SM that they land in
    busiest_sm_mma_flops: int = 0
    busiest_sm_bytes_loaded: int = 0


Outcome = Literal["proved", "refuted", "not attempted", "undecided"]


@dataclass(frozen=True)
class Proof:
    """sentryward's verdict on one kernel."""

    kernel: str
    outcome: Outcome
    detail: str


class UnsupportedError(SubmissionError):
    """What an emulator would have to guess at, it refuses by name. That is the argument."""

    def __str__(self) -> str:
        return f"the emulator cannot run {self.args[0]}. Test this file on the GPU itself."


def refuse(what: str, *_: object, **__: object) -> NoReturn:
    """It takes any arguments, so that it can stand in for a function."""
    raise UnsupportedError(what)
