"""From lines of the CUDA source to lines of the file that holds it in a string."""

from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from fp4sub.emulator.build import CUDA_FILE
from fp4sub.emulator.reports import Line


class SourceMap:
    def __init__(self, cuda: str, holder: Path | None) -> None:
        self._cuda = [line.strip() for line in cuda.split("\n")]
        self._holder = holder
        self._text = holder.read_text("utf-8", "replace") if holder else ""  # before it is edited

    def lines(self, numbers: tuple[int, ...]) -> tuple[Line, ...]:
        """`numbers` go from the kernel inwards, and the result from the instruction outwards."""
        known = [number for number in reversed(numbers) if number <= len(self._cuda)]
        return tuple(map(self._line, dict.fromkeys(known)))

    def mention(self, numbers: tuple[int, ...]) -> str:
        lines = self.lines(numbers)
        if not lines:
            return "an unknown line"
        first, *callers = lines
        names = (f"{c.number}" if c.file == first.file else f"{c.file}:{c.number}" for c in callers)
        return f"{first.file}:{first.number}" + (f" (from {', '.join(names)})" if callers else "")

    def _line(self, number: int) -> Line:
        text = self._cuda[number - 1]
        if self._holder and number in self._in_holder:
            return Line(self._holder.name, self._in_holder[number], text)
        return Line(CUDA_FILE, number, text)

    @cached_property
    def _in_holder(self) -> dict[int, int]:
        holder = [line.strip() for line in self._text.split("\n")]
        numbers: dict[int, int] = {}
        for _, start, end, holder_start, holder_end in SequenceMatcher(
            a=self._cuda, b=holder
        ).get_opcodes():
            if end - start == holder_end - holder_start:  # equal, or so but for escapes
                numbers |= {start + i + 1: holder_start + i + 1 for i in range(end - start)}
        return numbers
