"""Point messages about a board's render at the templates behind it."""

import re
from dataclasses import replace

from fp4sub.checks.inline import find_inline_calls
from fp4sub.emulator.reports import Line
from fp4sub.extensions.lines import LineMap
from fp4sub.harness.jobs import Verdict
from fp4sub.render import Submission
from fp4sub.render.origins import origins
from fp4sub.sources import Sources

# As an emulator or Python names a line of the file, and then as nvcc names one of its source.
_PLACE = re.compile(
    r"(?:\bsubmission\.py:|(?<= on )line )(?P<line>\d+)(?: \(from (?P<callers>[\d, ]+)\))?"
    r"|\S*\bcuda\.cu\((?P<in_source>\d+)\)"
)


class Tracer:
    def __init__(self, submission: Submission) -> None:
        self._text, self._origins = submission.text, origins(submission, Sources())

    def message(self, text: str) -> str:
        return _PLACE.sub(self._place, text)

    def verdict(self, verdict: Verdict) -> Verdict:
        if fault := verdict.fault:
            source = tuple(map(self._line, fault.source))
            fault = replace(fault, message=self.message(fault.message), source=source)
        failure = verdict.failure and self.message(verdict.failure)
        return replace(verdict, failure=failure, fault=fault)

    def _line(self, line: Line) -> Line:
        file, _, number = self._origins.get(line.number, "").rpartition(":")
        return Line(file, int(number), line.text) if file and line.file.endswith(".py") else line

    def _place(self, found: re.Match[str]) -> str:
        line: int | None = int(found["line"] or found["in_source"])
        if found["in_source"]:
            sources = [call.extension.cuda for call in find_inline_calls(self._text)]
            line = LineMap(sources[0], self._text).line(line or 0) if len(sources) == 1 else None
        if line not in self._origins:
            return found[0]
        callers = [self._origins.get(int(n), n) for n in re.findall(r"\d+", found["callers"] or "")]
        return self._origins[line] + (f" (from {', '.join(callers)})" if callers else "")
