"""How the tables of two submissions differ, as their docstrings give them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from fp4sub.boards import Board, Shape
from fp4sub.tables import Span

CATCH_ALL = "any other shape"

_DOCSTRING = re.compile(r'(?:#.*\n)*"""(.*\n\nRendered by fp4sub(?s:.*?))\n"""')
_SIZE = r"(\d{1,18})"
_TERM = re.compile(rf"(?:{_SIZE} <= )?([mnklg]) (==|<=|>=) {_SIZE}")
# A condition, then its settings. A note, in parentheses, may follow.
_ROW = re.compile(r"^(\S.*):\n((?: {4}\w+=.*\n)+)", re.MULTILINE)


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
    condition: str
    when: dict[str, Span]
    settings: dict[str, str]


def table_changes(old: Sequence[str], new: Sequence[str], board: Board) -> list[TableChange]:
    """From the files' lines. There are none unless fp4sub rendered both files."""
    olds, news = list(_read_rows(old)), list(_read_rows(new))
    if not all(rows and not rows[-1].when for rows in (olds, news)):
        return []
    changes = []
    shown = set()  # the conditions whose changes a ranked shape already shows
    for shape in board.ranked:
        before, after = _row_for(olds, shape), _row_for(news, shape)
        if settings := _compare(before, after):
            changes.append(TableChange(board.label(shape), settings))
        if before.condition == after.condition:
            shown.add(after.condition)

    old_rows, new_rows = ({row.condition: row for row in rows} for rows in (olds, news))
    for condition in new_rows | old_rows:
        where = condition if condition == CATCH_ALL else f"where {condition}"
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


def _read_rows(lines: Sequence[str]) -> Iterator[_Row]:
    """The reverse of `fp4sub.render.summarise`."""
    docstring = _DOCSTRING.match("\n".join(lines))
    for condition, words in _ROW.findall(f"{docstring[1]}\n" if docstring else ""):
        when = {}
        for low, name, relation, size in _TERM.findall(condition):
            least = int(low or 0) if relation == "<=" else int(size)
            when[name] = Span(least, None if relation == ">=" else int(size))
        yield _Row(condition, when, dict(re.findall(r"(\w+)=(\S+)", words)))


def _row_for(rows: list[_Row], shape: Shape) -> _Row:
    sizes = shape.extents
    return next(row for row in rows if all(sizes[key] in span for key, span in row.when.items()))


def _compare(old: _Row, new: _Row) -> dict[str, tuple[str | None, str | None]]:
    keys = old.settings | new.settings
    pairs = {key: (old.settings.get(key), new.settings.get(key)) for key in keys}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
