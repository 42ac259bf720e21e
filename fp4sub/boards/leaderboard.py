"""What every leaderboard has: a name, runners and cases. History and checks need no more."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from fp4sub.boards.cases import Case, Fields
from fp4sub.boards.gpus import GPUS, H100, Gpu, gpu_name
from fp4sub.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Leaderboard:
    """The defaults are for one of which only the name is known."""

    name: str
    leaderboards: dict[str, str]  # runner -> official name; the first runner is the default
    kernels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # to choose from, by GPU
    deadline: date = date.max
    ranked: tuple[Case, ...] = ()
    dimensions: Sequence[str] = ()  # the sizes that vary, in the order in which they are printed

    def runner(self, gpu: str) -> str:
        """The one that `--gpu` names, or else one of the same architecture."""
        name = gpu_name(gpu)
        runners = list(dict.fromkeys([*self.leaderboards, H100.name]))
        for runner in sorted(runners, key=lambda runner: runner != name):
            if GPUS[runner] == GPUS[name]:
                return runner
        raise InputError(f"{self.name} does not run on {name}. Choose from: {', '.join(runners)}.")

    def shape(self, spec: str) -> Case:
        """Read a case as the service prints it."""
        return Fields.parse(spec)

    def spec(self, shape: Any) -> str:
        """The case as the service prints it, which `shape` reads back."""
        return str(shape)

    def label(self, shape: Any) -> str:
        """A short name for reports."""
        return str(shape.without("seed"))


@dataclass(frozen=True)
class Destination:
    """A leaderboard on one runner: what a single submission is for."""

    board: Leaderboard
    runner: str

    @property
    def gpu(self) -> Gpu:
        return GPUS[self.runner]

    @property
    def listed(self) -> bool:
        """Whether the service offers this runner. No FP4 board lists the H100."""
        return self.runner in self.board.leaderboards

    @property
    def leaderboard(self) -> str:
        names = self.board.leaderboards
        return names[self.runner] if self.listed else next(iter(names.values()))

    def __str__(self) -> str:
        return f"{self.board.name} on {self.runner}"
