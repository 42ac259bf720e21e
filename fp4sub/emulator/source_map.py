"""From lines of the CUDA source to lines of the file that holds it in a string."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from fp4sub.emulator.reports import Line
from fp4sub.errors import SubmissionError
from fp4sub.extensions.call import CUDA_FILE, Extension
from fp4sub.extensions.compilers import CompilerError
from fp4sub.extensions.diagnostics import diagnose
from fp4sub.extensions.lines import LineMap


class SourceMap:
    def __init__(self, cuda: str, holder: Path | None = None) -> None:
        self._holder = holder
        text = holder.read_text("utf-8", "replace") if holder else ""  # before it is edited
        lines = LineMap(cuda, text)
        self._cuda, self._in_holder = lines.lines, cache(lines.line)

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
        text = self._cuda[number - 1].strip()
        if self._holder and (line := self._in_holder(number)):
            return Line(self._holder.name, line, text)
        return Line(CUDA_FILE, number, text)


@contextmanager
def compiling(extension: Extension, holder: Path, arch: str) -> Iterator[None]:
    """Put a compiler's errors at the lines of `holder`."""
    try:
        yield
    except CompilerError as error:
        diagnostics = diagnose(error, extension, holder.read_text("utf-8", "replace"), arch)
        lines = (f"{holder.name}:{line}: {text}" if line else text for text, line in diagnostics)
        raise SubmissionError("\n  ".join(["the source does not compile.", *lines])) from None
