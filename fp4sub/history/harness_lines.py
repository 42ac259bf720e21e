"""The `key: value` lines that the service's harness writes, such as `benchmark.0.mean: 19412.5`."""

import re
from collections.abc import Iterator

from msgspec import Struct

from fp4sub.boards import Leaderboard
from fp4sub.errors import InputError
from fp4sub.history.results import Time, label_of
from fp4sub.history.tokens import NUMBER, seconds

_TIMES = "mean", "err", "best", "worst"


class Case(Struct):
    """One test or benchmark."""

    series: str
    index: int
    position: int  # in the text
    fields: dict[str, str] = {}

    @property
    def failed(self) -> bool:
        return self.fields.get("status") == "fail" or "error" in self.fields

    @property
    def finished(self) -> bool:
        return self.failed or "status" in self.fields or "mean" in self.fields

    def time(self) -> Time:
        mean, error, best, worst = (
            seconds(self.fields[key], "ns") if key in self.fields else None for key in _TIMES
        )
        return Time(self.fields.get("spec", ""), mean or 0, error, 0, best, worst)


class HarnessLines:
    def __init__(self) -> None:
        self.cases: list[Case] = []
        self.counts = {"benchmark": 0, "test": 0}  # that the harness announced
        self._latest: dict[tuple[str, int], Case] = {}

    def announce(self, series: str, count: str) -> None:
        if not count.isdecimal():
            raise InputError(f"{series}-count must be a whole number, not {count!r}.")
        self.counts[series] = max(int(count), self.counts[series])

    def add(self, series: str, index: int, key: str, value: str, position: int) -> None:
        """A key that comes again starts another case, so that no line overwrites a failure."""
        if key == "status" and value not in ("pass", "fail"):
            raise InputError(f"status must be pass or fail, not {value!r}.")
        if key in _TIMES and not re.fullmatch(NUMBER, value):
            raise InputError(f"{key} must be in nanoseconds, not {value!r}.")
        case = self._latest.get((series, index))
        if case is None or key in case.fields:
            case = self._latest[series, index] = Case(series, index, position)
            self.cases.append(case)
        case.fields[key] = value

    def failures(self, board: Leaderboard) -> Iterator[str]:
        failed = [case for case in self.cases if case.failed]
        for case in failed:
            name = label_of(case.fields.get("spec", f"{case.series} {case.index}"), board)
            yield f"{name}: {case.fields.get('error') or 'failed'}"
        for series, expected in self.counts.items():
            count = len({c.index for c in self.cases if c.series == series and c.finished})
            if count < expected and not failed:
                yield f"only {count} of {expected} {series}s have a result"
