"""A checked table: which configuration serves which shapes."""

import textwrap
from dataclasses import dataclass, field
from functools import cached_property

from fp4sub.boards import Shape
from fp4sub.kernels import Kernel
from fp4sub.kernels.kernel import OwnKeys, spell

SUMMARY_HEADING = "shapes:"
LINE_WIDTH = 100
_UNBROKEN = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Span:
    """The sizes from `min` to `max`, both included."""

    min: int = 0
    max: int | None = None

    def __contains__(self, size: int) -> bool:
        return self.min <= size and (self.max is None or size <= self.max)

    def __str__(self) -> str:
        """As a table writes it."""
        if self.min == self.max:
            return str(self.min)
        if self.max is None:
            return f"{{min: {self.min}}}"
        return f"{{min: {self.min}, max: {self.max}}}" if self.min else f"{{max: {self.max}}}"

    def condition(self, name: str) -> str:
        """A Python expression that holds where the variable `name` is in the span."""
        if self.min == self.max:
            return f"{name} == {self.min}"
        if self.max is None:
            return f"{name} >= {self.min}"
        return f"{self.min} <= {name} <= {self.max}" if self.min else f"{name} <= {self.max}"


def condition_of(when: dict[str, Span]) -> str:
    return " and ".join(span.condition(name) for name, span in when.items())


@dataclass(frozen=True)
class Row:
    when: dict[str, Span]  # empty in the catch-all
    config: Kernel
    note: str  # where the numbers come from
    place: str  # file and line
    note_place: str = field(default="", compare=False)

    @property
    def condition(self) -> str:
        return condition_of(self.when)

    @property
    def exact_sizes(self) -> dict[str, int]:
        """The sizes for which `when` allows one value."""
        return {name: span.min for name, span in self.when.items() if span.min == span.max}

    @property
    def written_when(self) -> str:
        sizes = ", ".join(f"{name}: {span}" for name, span in self.when.items())
        return f"when: {{{sizes}}}"

    def matches(self, shape: Shape) -> bool:
        return all(shape.extents[name] in span for name, span in self.when.items())

    def lines(self) -> list[str]:
        """As YAML that spells out every key, below its note."""
        settings = {"kernel": self.config.name, **self.config.settings}
        entries = [f"{key}: {spell(value)}" for key, value in settings.items()]
        if self.when:
            entries.insert(0, self.written_when)
        mapping = "{" + ", ".join(entry.replace(" ", _UNBROKEN) for entry in entries) + "}"
        lines = [line.replace(_UNBROKEN, " ") for line in _wrap(mapping, "  - ", "     ")]
        return [*_wrap(self.note, "  # ", "  # "), *lines]


def _wrap(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(text, LINE_WIDTH, initial_indent=first, subsequent_indent=later)


@dataclass(frozen=True)
class Table:
    """One GPU's rows. The first match wins, and the last row matches everything."""

    rows: tuple[Row, ...]

    @cached_property  # templates ask for it in every row
    def configs(self) -> list[Kernel]:
        """The distinct configurations, in order of first use."""
        return list(dict.fromkeys(row.config for row in self.rows))

    @property
    def own_keys(self) -> OwnKeys:
        return self.rows[0].config.own_keys

    def row_for(self, shape: Shape) -> Row:
        return next(row for row in self.rows if row.matches(shape))
