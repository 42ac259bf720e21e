"""Merge the finals of a search into the tables of the current folder."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from fp4sub.boards import Target, find_board
from fp4sub.errors import InputError
from fp4sub.files import write_atomically
from fp4sub.sources import Sources
from fp4sub.tables import Row
from fp4sub.tuning.editor import TableEditor, exactly
from fp4sub.tuning.log import Final, config_of, entries
from fp4sub.tuning.session import subject


def read_finals(path: Path) -> list[Final]:
    """The last word on each row, from a log or from whatever a sweep printed."""
    finals: dict[tuple[str, str, str], Final] = {}
    for line, text in entries(path, "final"):
        try:
            final = msgspec.json.decode(text, type=Final)
            for spec in final.shapes:
                _target(final).board.shape(spec)
        except (msgspec.DecodeError, InputError) as error:
            cause = str(error).removesuffix(".")
            raise InputError(
                f"{path}:{line}: {cause}. Copy the line whole, or remove it."
            ) from error
        key = final.board, final.gpu, final.shapes[0] if final.row is None else final.row
        # A search that follows an unapplied one meets the same row, and may have run out of time.
        if key not in finals or final.winner.rounds:
            finals[key] = final
    if not finals:
        raise InputError(f"{path} holds no finished search. Run the search again to resume it.")
    return list(finals.values())


def apply(finals: Iterable[Final]) -> Iterator[str]:
    """Write each table that changes, once it is known to load. Yields what was done."""
    by_board: dict[str, list[Final]] = {}
    for final in finals:
        by_board.setdefault(find_board(final.board).name, []).append(final)
    for board, results in by_board.items():
        sources = Sources()
        path = Path(sources.table(find_board(board)))
        editor = TableEditor(sources, str(path))
        written = 0
        for final in results:
            try:
                written += _merge(final, editor)
            except InputError as error:
                yield f"Left out {subject(final)}: {error}"
        if written:
            write_atomically(path.resolve(), editor.content())
            yield f"Wrote {written} row{'s' * (written > 1)} to {path}."
        else:
            yield f"No row of {board} changes."


def _merge(final: Final, editor: TableEditor) -> bool:
    """Whether it changed the table."""
    target, winner = _target(final), final.winner
    if winner.seconds is None:
        return False
    shapes, table = [*map(target.board.shape, final.shapes)], editor.table(target)
    note = f"measured at {winner.seconds * 1e6:.2f} µs on {final.machine}"
    if final.row is None:
        row, when = table.row_for(shapes[0]), exactly(target, shapes[0])
        wants_a_note = not row.note if row.when == when else shapes[0] not in target.board.ranked
    else:
        rows = {row.condition: row for row in table.rows}
        if final.row not in rows:
            raise InputError("the table no longer has that row. Tune it again.")
        row, when = rows[final.row], rows[final.row].when
        note += ", the geomean for " if len(shapes) > 1 else ", for "
        note += ", ".join(map(target.board.label, shapes))
        wants_a_note = row.note != note

    config = config_of(winner.settings)
    if not wants_a_note and (winner is final.incumbent or config == row.config):
        return False
    if config is None:
        raise InputError("it was tuned with keys that the kernel no longer has. Tune it again.")
    if row.config not in (config, config_of(final.incumbent.settings)):
        raise InputError(f"the row at {row.place} has changed since the search. Tune it again.")
    editor.set_row(target, table.rows.index(row), Row(when, config, note, ""))
    return True


def _target(final: Final) -> Target:
    return find_board(final.board).target(final.gpu)
