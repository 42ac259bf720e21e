"""The tuning log: a line for each result, as it arrives. docs/tuning.md has the format."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from fp4sub.boards import Target, find_board
from fp4sub.errors import InputError
from fp4sub.kernels import KERNELS, Kernel, kernel_class
from fp4sub.kernels.kernel import OwnKeys, spell
from fp4sub.pasted import plain
from fp4sub.tuning.runner import CRASHED, WRONG

MARK = "fp4sub-tuning-1"
MIN_GAIN = 0.01
MAX_ROUNDS_LOST = 1  # of nine, which an equal rival manages one time in fifty
MAX_SLOWDOWN = 1.1  # on any one of a row's shapes

_BEFORE_A_MARK = re.compile(r"(?=fp4sub-tuning-\d)")
_HEADING = re.compile(rf"{MARK} +(trial|final) +")

Settings = dict[str, Any]  # a row's keys, `kernel` among them


def settings_of(config: Kernel) -> Settings:
    return {"kernel": config.name, **config.settings}


def spelt(settings: Settings, usual: Settings) -> str:
    """Those that are not as in `usual`, as `--set` takes them."""
    return " ".join(f"{key}={spell(v)}" for key, v in settings.items() if usual.get(key) != v)


def config_of(settings: Settings, keys: OwnKeys) -> Kernel | None:
    """None if the kernels no longer have these keys, of these types."""
    values = dict(settings)
    if (name := str(values.pop("kernel", ""))) not in KERNELS:
        return None
    kernel = kernel_class(name, keys)
    kinds = {key: type(value) for key, value in kernel().settings.items()}
    fits = all(type(value) is kinds.get(key) for key, value in values.items())
    return kernel(**values) if fits else None


@dataclass(frozen=True, kw_only=True)
class Record:
    board: str
    gpu: str  # the table's section
    machine: str
    compiler: str

    @property
    def target(self) -> Target:
        return find_board(self.board).target(self.gpu)

    def line(self) -> str:
        return f"{MARK} {type(self).__name__.lower()} {json.dumps(asdict(self))}"


@dataclass(frozen=True, kw_only=True)
class Trial(Record):
    shape: str
    settings: Settings
    source: str  # a digest of the submission that was timed
    outcome: str  # timed, or how it failed
    seconds: float | None = None
    reason: str = ""


@dataclass(frozen=True)
class Finalist:
    settings: Settings
    rounds: list[float]  # seconds per call, as a geometric mean of the shapes; empty if it failed
    by_shape: list[float] = field(default_factory=list)  # the median of each one's rounds
    source: str = ""  # as in a trial; older logs have none, and so match no templates

    @classmethod
    def of(cls, config: Kernel, rounds: list[list[float]], source: str) -> "Finalist":
        """From each round's time on each shape."""
        by_shape = [median(times) for times in zip(*rounds, strict=True)]
        means = [geometric_mean(times) for times in rounds]
        return cls(settings_of(config), means, by_shape, source)

    @property
    def seconds(self) -> float | None:
        return median(self.rounds) if self.rounds else None

    def has_lost(self, other: "Finalist") -> bool:
        """Whether it has been no faster in too many rounds."""
        return sum(ratio >= 1 for ratio in _ratios(self.rounds, other.rounds)) > MAX_ROUNDS_LOST

    def beats(self, other: "Finalist") -> bool:
        """Whether the gain is beyond the noise, and costs no shape much."""
        if not (self.rounds and other.rounds):
            return bool(self.rounds)
        return (
            not self.has_lost(other)
            and median(_ratios(self.rounds, other.rounds)) <= 1 - MIN_GAIN
            and all(ratio <= MAX_SLOWDOWN for ratio in _ratios(self.by_shape, other.by_shape))
        )


def _ratios(ours: list[float], theirs: list[float]) -> list[float]:
    return [one / other for one, other in zip(ours, theirs, strict=False)]


@dataclass(frozen=True, kw_only=True)
class Final(Record):
    """The row in use and its best challengers, timed by turns."""

    shapes: list[str]
    row: str | None = None  # as in a `Plan`
    incumbent: Finalist
    challengers: list[Finalist]
    tried: int
    failed: int

    def __post_init__(self) -> None:
        finalists = self.incumbent, *self.challengers
        if not all(time > 0 for each in finalists for time in each.rounds + each.by_shape):
            raise ValueError("a time must be more than zero")
        if not self.shapes:
            raise ValueError("it names no shape")

    @property
    def winner(self) -> Finalist:
        better = (each for each in self.challengers if each.beats(self.incumbent))
        return min(better, key=lambda each: median(each.rounds), default=self.incumbent)


def standing(records: Iterable[Trial | Final]) -> list[Final]:
    """The last word on each row, less the challengers that were found wrong afterwards."""
    finals: dict[tuple[str, str, str], Final] = {}
    for record in records:
        if isinstance(record, Final):
            key = record.board, record.gpu, record.shapes[0] if record.row is None else record.row
            # A search that follows an unapplied one meets the same row, and may run out of time.
            if key not in finals or record.winner.rounds:
                finals[key] = record
        elif record.outcome in (WRONG, CRASHED):
            for key, final in finals.items():
                sound = [each for each in final.challengers if each.settings != record.settings]
                if key[:2] == (record.board, record.gpu) and sound != final.challengers:
                    finals[key] = replace(final, challengers=sound)
    return list(finals.values())


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.added: list[Trial | Final] = []
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read() not in (b"", b"\n"):  # an earlier search was cut off within a line
                file.write(b"\n")

    def add(self, record: Trial | Final) -> None:
        self.added.append(record)
        with self.path.open("a", encoding="ascii") as file:
            print(record.line(), file=file)

    def trials(self) -> Iterator[Trial]:
        """A damaged line only costs its trial, which is made again."""
        for _, kind, fields in entries(self.path):
            if kind == "trial":
                with suppress(TypeError):
                    yield Trial(**fields)


def entries(path: Path) -> Iterator[tuple[int, str | None, Any]]:
    """The line number, kind and JSON of each record, whatever was printed around them.

    The kind is None where a mark is followed by nothing that can be read.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the log in it.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            for record in _BEFORE_A_MARK.split(plain(line))[1:]:
                kind = fields = None
                if heading := _HEADING.match(record):
                    with suppress(ValueError, RecursionError):
                        fields, _ = json.JSONDecoder().raw_decode(record, heading.end())
                        kind = heading[1]
                yield number, kind, fields
