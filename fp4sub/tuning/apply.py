"""Merge the finals of a search into the tables of the current folder."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from fp4sub.boards import Target, find_board
from fp4sub.errors import InputError
from fp4sub.files import write_atomically
from fp4sub.sources import Sources
from fp4sub.tuning.editor import TableEditor
from fp4sub.tuning.log import Final, config_of, entries


def read_finals(path: Path) -> list[Final]:
    """The last word on each shape, from a log or from whatever a sweep printed."""
    finals: dict[tuple[str, str, str], Final] = {}
    for line, text in entries(path, "final"):
        try:
            final = msgspec.json.decode(text, type=Final)
            _target(final).board.shape(final.shape)
        except (msgspec.DecodeError, InputError) as error:
            cause = str(error).removesuffix(".")
            raise InputError(
                f"{path}:{line}: {cause}. Copy the line whole, or remove it."
            ) from error
        if not all(t > 0 for each in (final.incumbent, *final.challengers) for t in each.rounds):
            raise InputError(f"{path}:{line}: a time must be more than zero.")
        key = final.board, final.gpu, final.shape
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
        path = Path("configs", f"{board}.yaml")
        editor = TableEditor(Sources(), str(path))
        written = 0
        for final in results:
            try:
                written += _merge(final, editor)
            except InputError as error:
                yield f"Left out {final.shape} of {board}: {error}"
        if written:
            write_atomically(path.resolve(), editor.content())
            yield f"Wrote {written} row{'s' * (written > 1)} to {path}."
        else:
            yield f"No row of {board} changes."


def _merge(final: Final, editor: TableEditor) -> bool:
    target, winner = _target(final), final.winner
    shape = target.board.shape(final.shape)
    row = editor.table(target).row_for(shape)
    wants_a_row = shape not in target.board.ranked and not editor.has_own_row(target, shape)
    if winner.seconds is None or (winner is final.incumbent and not wants_a_row):
        return False
    config = config_of(winner.settings)
    if config is None:
        raise InputError("it was tuned with keys that the kernel no longer has. Tune it again.")
    if config == row.config and not wants_a_row:
        return False
    if row.config not in (config, config_of(final.incumbent.settings)):
        raise InputError(f"the row at {row.place} has changed since the search. Tune it again.")
    note = f"measured at {winner.seconds * 1e6:.2f} µs on {final.machine}"
    editor.set_row(target, shape, config, note)
    return True


def _target(final: Final) -> Target:
    return find_board(final.board).target(final.gpu)
