"""What the worker process is asked to do, and what it reports. Nothing here imports torch."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from fp4sub.boards import Shape, Target
from fp4sub.emulator.reports import Counts, Fault, Schedule

# The board's own inputs, or all 16 codes with widely spread scales.
Distribution = Literal["board", "full-range"]
DISTRIBUTIONS: tuple[Distribution, ...] = ("board", "full-range")


class Job(Struct, frozen=True, kw_only=True):
    path: Path  # of the submission
    target: Target
    shapes: tuple[Shape, ...]
    seed: int = 0
    stress: bool = False
    peers: bool = False


class Machine(Struct, frozen=True):
    """What a result rests on. It is a job's first report."""

    evidence: Literal["hardware", "emulated"]
    name: str
    software: str
    cannot_see: str | None = None


class Verdict(Struct, frozen=True):
    shape: str
    distribution: Distribution
    failure: str | None
    fault: Fault | None = None  # the failure again, if an emulator saw it happen
    schedule: Schedule | None = None  # under which it failed, if not the default one
    counts: Counts | None = None
    remark: str | None = None  # what is amiss, though the board would let it pass


class Timing(Struct, frozen=True):
    """Seconds per call."""

    mean: float
    error: float  # of the mean
    best: float
    worst: float
    samples: int
    method: str


class Memory(Struct, frozen=True):
    """Bytes of the device's memory, beyond a call's inputs and outputs."""

    peak: int
    inherited: int  # what the submission still held from earlier shapes, and this one may not need


class Measurement(Struct, frozen=True, kw_only=True):
    shape: str
    floor: float
    failure: str | None = None
    timing: Timing | None = None
    host_seconds: float | None = None  # per call
    memory: Memory | None = None
    peers: dict[str, Timing | str] = {}  # a string says why that peer did not run
