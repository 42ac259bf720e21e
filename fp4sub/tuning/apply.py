"""Merge the finals of a search, or of its log, into the tables of the current folder."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from fp4sub.boards import find_board
from fp4sub.errors import InputError
from fp4sub.files import write_atomically
from fp4sub.sources import SAVE_AS_UTF8, Sources
from fp4sub.tables import Row, load_table
from fp4sub.tuning.candidates import Candidates
from fp4sub.tuning.editor import TableEditor, exactly
from fp4sub.tuning.log import Final, Trial, config_of, entries, standing
from fp4sub.tuning.session import subject


def read_finals(path: Path) -> list[Final]:
    if not (finals := standing(_record(path, *entry) for entry in entries(path))):
        raise InputError(
            f"{path} holds no finished search. Run the search again to resume it. "
            f"If it did finish, the file may be in another encoding. {SAVE_AS_UTF8}"
        )
    return finals


def _record(path: Path, line: int, kind: str | None, fields: object) -> Trial | Final:
    try:
        if kind is None:
            raise InputError("cannot read this record")
        if kind == "trial":
            return msgspec.convert(fields, Trial)
        final = msgspec.convert(fields, Final)
        for spec in final.shapes:
            final.target.board.shape(spec)
        return final
    except (msgspec.ValidationError, InputError) as error:
        cause = str(error).removesuffix(".")
        raise InputError(f"{path}:{line}: {cause}. Copy the line whole, or remove it.") from error


def apply(finals: Iterable[Final], check_templates: bool) -> list[str]:
    """Write each table that changes, once all are known to load. Returns what was done."""
    by_board: dict[str, list[Final]] = {}
    for final in finals:
        by_board.setdefault(final.target.board.name, []).append(final)

    sources = Sources()
    changes: list[str] = []
    contents: dict[Path, bytes] = {}
    for board, results in by_board.items():
        name = sources.table(find_board(board))
        editor, written = TableEditor(sources, name), []
        for final in results:
            try:
                if _merge(final, editor):
                    written.append(final)
            except InputError as error:
                changes.append(f"Left out {subject(final)}: {error}")
        if written:
            if check_templates:
                _insist_on_templates(written, sources)
            contents[Path(name).resolve()] = editor.content()
            rows = "1 row" if len(written) == 1 else f"{len(written)} rows"
            changes.append(f"Wrote {rows} to {name}.")
        else:
            changes.append(f"No row of {board} changes.")

    for path, content in contents.items():
        write_atomically(path, content)
    return changes


def _insist_on_templates(finals: list[Final], sources: Sources) -> None:
    """Each winner, and the row that it beat, must still render the file that was timed."""
    with tempfile.TemporaryDirectory(prefix="fp4sub-") as scratch:
        candidates = Candidates(sources, Path(scratch))
        for final in finals:
            target = final.target
            shapes = tuple(map(target.board.shape, final.shapes))
            for finalist in final.winner, final.incumbent:
                config = config_of(finalist.settings, load_table(target, sources, {}).own_keys)
                if config and candidates.get(target, config, shapes).source != finalist.source:
                    raise InputError(
                        f"{subject(final)} was measured on other templates than those in use, so "
                        "nothing was written. Tune it again, or pass --force to take it as it is."
                    )


def _merge(final: Final, editor: TableEditor) -> bool:
    """Whether it changed the table."""
    target, winner = final.target, final.winner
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

    config = config_of(winner.settings, table.own_keys)
    if not wants_a_note and (winner is final.incumbent or config == row.config):
        return False
    if config is None:
        raise InputError("it was tuned with keys that the kernel no longer has. Tune it again.")
    if row.config not in (config, config_of(final.incumbent.settings, table.own_keys)):
        raise InputError(f"the row at {row.place} has changed since the search. Tune it again.")
    editor.set_row(target, table.rows.index(row), Row(when, config, note, ""))
    return True
