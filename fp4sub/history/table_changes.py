"""How the tables of two submissions differ, as their docstrings give them."""

import re
from collections.abc import Sequence
from itertools import dropwhile, islice, takewhile
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from fp4sub.boards import Leaderboard
from fp4sub.boards.cases import Case
from fp4sub.tables import Span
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


def table_changes(old: Sequence[str], new: Sequence[str], board: Leaderboard) -> list[TableChange]:
    """From the files' lines. There are none unless both files list their rows."""
    try:
        olds, news = _rows_in(old, board), _rows_in(new, board)
    except (msgspec.DecodeError, RecursionError):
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


def _rows_in(lines: Sequence[str], board: Leaderboard) -> list[_Row]:
    """Those of a `Table.summary`. Each is JSON but for the quotes, and YAML's parser is slow."""
    below = islice(dropwhile(lambda line: line != SUMMARY_HEADING, lines), 1, None)
    indented = takewhile(lambda line: line.startswith("  "), below)
    text = "".join(f"\n{line}" for line in indented if not line.startswith("  #"))
    rows = []
    for row in text.split("\n  - ")[1:]:
        fields = msgspec.json.decode(re.sub(r"[^\s:,{}]+", r'"\g<0>"', row), type=dict[str, Any])
        sizes = msgspec.convert(fields.pop("when", {}), dict[str, int | Span], strict=False)
        spans = {key: Span(v, v) if isinstance(v, int) else v for key, v in sizes.items()}
        when = {key: spans[key] for key in board.dimensions if key in spans}
        rows.append(_Row(when, msgspec.convert(fields, dict[str, str])))
    return rows


def _row_for(rows: list[_Row], shape: Case) -> _Row:
    sizes = shape.extents
    return next(row for row in rows if all(sizes[key] in span for key, span in row.when.items()))


def _compare(old: _Row, new: _Row) -> dict[str, tuple[str | None, str | None]]:
    keys = old.settings | new.settings
    pairs = {key: (old.settings.get(key), new.settings.get(key)) for key in keys}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
