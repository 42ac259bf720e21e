"""How the tables of two submissions differ, as their docstrings give them."""

import functools
from collections.abc import Sequence
from itertools import dropwhile, islice, takewhile
from typing import NamedTuple

from msgspec import Struct

from fp4sub.boards import Board, Shape
from fp4sub.errors import InputError
from fp4sub.tables import Span
from fp4sub.tables.document import parse
from fp4sub.tables.load import read_when
from fp4sub.tables.rows import SUMMARY_HEADING, condition_of


class TableChange(Struct, frozen=True):
    where: str  # a ranked shape, or the condition of a row that serves none
    settings: dict[str, tuple[str | None, str | None]]  # old and new
    remark: str = ""

    def __str__(self) -> str:
        changes = [
            f"{key} {old or '-'} → {new or '-'}" for key, (old, new) in self.settings.items()
        ]
        return f"{self.where}: {', '.join(changes) or self.remark}"


class _Row(NamedTuple):
    when: dict[str, Span]
    settings: dict[str, str]


def table_changes(old: Sequence[str], new: Sequence[str], board: Board) -> list[TableChange]:
    """From the files' lines. There are none unless both files list their rows."""
    written = _written_rows(old), _written_rows(new)
    if written[0] == written[1]:
        return []
    read = functools.cache(lambda text: _read_row(text, board))  # most rows are in both files
    try:
        olds, news = ([read(text) for text in side] for side in written)
    except InputError:
        return []
    if not all(rows and not rows[-1].when for rows in (olds, news)):
        return []
    changes = []
    shown = set()  # the conditions whose changes a ranked shape already shows
    for shape in board.ranked:
        before, after = _row_for(olds, shape), _row_for(news, shape)
        if settings := _compare(before, after):
            changes.append(TableChange(board.label(shape), settings))
        if before.when == after.when:
            shown.add(condition_of(after.when))

    old_rows, new_rows = ({condition_of(row.when): row for row in rows} for rows in (olds, news))
    for condition in new_rows | old_rows:
        where = f"where {condition}" if condition else "any other shape"
        if condition not in old_rows or condition not in new_rows:
            remark = "row added" if condition in new_rows else "row removed"
            changes.append(TableChange(where, {}, remark))
        elif condition not in shown and (
            settings := _compare(old_rows[condition], new_rows[condition])
        ):
            changes.append(TableChange(where, settings))
    if [c for c in old_rows if c in new_rows] != [c for c in new_rows if c in old_rows]:
        changes.append(TableChange("the rows", {}, "in another order"))
    return changes


def _written_rows(lines: Sequence[str]) -> list[str]:
    """The YAML of each row in a `Table.summary`."""
    below = islice(dropwhile(lambda line: line != SUMMARY_HEADING, lines), 1, None)
    indented = takewhile(lambda line: line.startswith("  "), below)
    text = "".join(f"\n{line}" for line in indented if not line.startswith("  #"))
    return text.split("\n  - ")[1:]


def _read_row(text: str, board: Board) -> _Row:
    fields = parse(text, "a row").fields("a row")
    when = read_when(fields.pop("when"), board) if "when" in fields else {}
    return _Row(when, {key: entry.scalar(key, str) for key, entry in fields.items()})


def _row_for(rows: list[_Row], shape: Shape) -> _Row:
    sizes = shape.extents
    return next(row for row in rows if all(sizes[key] in span for key, span in row.when.items()))


def _compare(old: _Row, new: _Row) -> dict[str, tuple[str | None, str | None]]:
    keys = old.settings | new.settings
    pairs = {key: (old.settings.get(key), new.settings.get(key)) for key in keys}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
