"""Two submissions side by side: their tables, their times and their source."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from fp4sub.boards import Destination
from fp4sub.history.lines import Hunk, Line, find_hunks
from fp4sub.history.results import Result, standing
from fp4sub.history.table_changes import TableChange, table_changes
from fp4sub.history.timing_changes import Timings, timing_changes


class Side(Struct, frozen=True):
    name: str
    content: bytes
    results: Sequence[Result] = ()

    def lines(self) -> list[str]:
        """As a reader sees them: no byte-order mark, line endings or trailing spaces."""
        text = self.content.decode("utf-8-sig", "replace").removesuffix("\n")
        return [line.rstrip() for line in text.split("\n")] if text else []


class Comparison(Struct, frozen=True):
    title: str  # the board and runner, if they are known
    old: Side
    new: Side
    table: Sequence[TableChange]
    timings: Sequence[Timings]
    remarks: Sequence[str]
    hunks: Sequence[Hunk]
    length: int  # of the new file, in lines

    @property
    def differs(self) -> bool:
        return self.old.content != self.new.content

    @property
    def tally(self) -> str:
        signs = [line.sign for hunk in self.hunks for line in hunk.lines]
        return f"+{signs.count('+'):,} -{signs.count('-'):,}"

    def source(self) -> Iterator[list[Line] | str]:
        """Runs of lines, with a fold wherever unchanged ones are left out."""
        reached = 0
        for hunk in self.hunks:
            yield from _fold(hunk.new.start - reached)
            yield hunk.lines
            reached = hunk.new.stop
        if self.hunks:
            yield from _fold(self.length - reached)


def compare(old: Side, new: Side, target: Destination | None) -> Comparison:
    """Without a `target`, only the source is compared."""
    board, title = (target.board, str(target)) if target else (None, "")
    old_lines, new_lines = old.lines(), new.lines()
    hunks = find_hunks(old_lines, new_lines)
    table = table_changes(old_lines, new_lines, board) if board else []
    same = old.content == new.content
    timings = timing_changes(old.results, new.results, board) if board and not same else []

    remarks = [*_failures("old", old), *_failures("new", new)]
    had, has = (", ".join(standing(side.results)) for side in (old, new))
    if had and has and not (timings or same):
        remarks.append(f"No times are comparable. Old: {had}. New: {has}.")
    if same:
        remarks.append("The files are identical.")
    elif not hunks:
        remarks.append("Only line endings, trailing spaces or encoding differ; see --unified.")
    return Comparison(title, old, new, table, timings, remarks, hunks, len(new_lines))


def _failures(name: str, side: Side) -> Iterator[str]:
    latest = {result.setting: result for result in side.results}
    for setting, result in latest.items():
        if result.failures:
            yield f"The {name} file failed {setting}: {result.failures[0]}"


def _fold(count: int) -> Iterator[str]:
    if count:
        yield "⋯ 1 unchanged line" if count == 1 else f"⋯ {count:,} unchanged lines"
