"""Trace a line of a rendered file back to the template or table that it came from."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from msgspec import structs

from fp4sub.checks.findings import Finding
from fp4sub.render import Submission, render_table
from fp4sub.sources import Sources

CONTEXT_LINES = 8
MIN_LIKENESS = 0.5


def locate(
    lines: Sequence[str], number: int, files: Mapping[str, Sequence[str]]
) -> tuple[str, int] | None:
    """The file and line most like line `number` of `lines`. Neighbours settle a tie."""
    if not 1 <= number <= len(lines):
        return None
    wanted = lines[number - 1].strip()
    places = [(name, index) for name, file in files.items() for index in range(len(file))]

    def likeness(place: tuple[str, int]) -> float:
        matcher = SequenceMatcher(None, files[place[0]][place[1]].strip(), wanted, autojunk=False)
        runs = (block.size for block in matcher.get_matching_blocks())
        return sum(size for size in runs if size > 2) / max(len(wanted), 1)

    def neighbours(place: tuple[str, int]) -> int:
        file, index = files[place[0]], place[1]
        return sum(
            0 <= index + step < len(file)
            and 0 < number + step <= len(lines)
            and file[index + step].strip() == lines[number - 1 + step].strip()
            for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)
        )

    candidates = [(name, index) for name, index in places if files[name][index].strip() == wanted]
    if not candidates:  # Jinja or an escape has changed part of the line
        scores = {place: likeness(place) for place in places}
        best = max([MIN_LIKENESS, *scores.values()])
        candidates = [place for place, score in scores.items() if score == best]
    if not candidates:
        return None
    name, index = max(candidates, key=neighbours)
    return name, index + 1


def with_origins(findings: Iterable[Finding], submission: Submission) -> tuple[Finding, ...]:
    """`submission` must be a render of the current folder's sources."""
    findings = tuple(findings)
    if not any(finding.line and finding.is_error for finding in findings):
        return findings
    sources = _Reads()
    sources.read(f"configs/{submission.target.board.name}.yaml")
    render_table(submission.target, submission.table, sources)
    lines = submission.text.split("\n")

    def trace(finding: Finding) -> Finding:
        place = locate(lines, finding.line or 0, sources.lines)
        return structs.replace(finding, origin=f"{place[0]}:{place[1]}") if place else finding

    return tuple(map(trace, findings))


class _Reads(Sources):
    """Remembers the files that a render reads."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str, list[str]] = {}

    def read(self, name: str) -> str:
        text, path = super().read(name), self.path(name)
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        self.lines[str(shown)] = text.split("\n")
        return text
