"""What the worker process is asked to do, and what it reports. Nothing here imports torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fp4sub.boards import Shape, Target
from fp4sub.emulator.reports import Counts, Fault, Schedule

# The board's own inputs, or all 16 codes with widely spread scales.
Distribution = Literal["board", "full-range"]
DISTRIBUTIONS: tuple[Distribution, ...] = ("board", "full-range")


@dataclass(frozen=True, kw_only=True)
class Job:
    path: Path  # of the submission
    target: Target
    shapes: tuple[Shape, ...]
    seed: int = 0
    stress: bool = False
    peers: bool = False

    def is_smallest(self, shape: Shape) -> bool:
        return shape == min(self.shapes, key=self.target.board.flops, default=shape)


@dataclass(frozen=True)
class Machine:
    """What a result rests on. It is a job's first report."""

    evidence: Literal["hardware", "emulated"]
    name: str
    software: str
    cannot_see: str | None = None


@dataclass(frozen=True)
class Verdict:
    shape: str
    distribution: Distribution
    failure: str | None
    fault: Fault | None = None  # the failure again, if an emulator saw it happen
    schedule: Schedule | None = None  # under which it failed, if not the default one
    counts: Counts | None = None
    raised: bool = False  # whether the failure is an exception from the submission
    remark: str | None = None  # what is amiss, though the board would let it pass


@dataclass(frozen=True)
class Timing:
    """Seconds per call."""

    mean: float
    error: float  # of the mean
    best: float
    worst: float
    samples: int
    method: str


@dataclass(frozen=True)
class Memory:
    """Bytes of the device's memory, beyond a call's inputs and outputs."""

    peak: int
    inherited: int  # what the submission still held from earlier shapes, and this one may not need


@dataclass(frozen=True, kw_only=True)
class Measurement:
    shape: str
    floor: float
    failure: str | None = None
    timing: Timing | None = None
    host_seconds: float | None = None  # per call
    memory: Memory | None = None
    remark: str | None = None
    peers: dict[str, Timing | str] = field(default_factory=dict)  # a string says why it did not run
