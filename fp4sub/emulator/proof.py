"""Have sentryward prove a launch free of races and deadlock over all schedules."""

from collections.abc import Iterable, Iterator

from fp4sub.emulator.device import Launch, demangle
from fp4sub.emulator.reports import Proof


class Prover:
    def __init__(self) -> None:
        self._launches: dict[int, Launch] = {}

    def consider(self, launches: Iterable[Launch]) -> None:
        self._launches |= {launch.record.kernel: launch for launch in launches}

    def proofs(self) -> Iterator[Proof]:
        for launch in self._launches.values():
            yield Proof(demangle(launch.program.name), "not attempted", "It is not connected yet.")
