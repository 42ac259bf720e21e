"""What a tuning log, or a sweep's output, has to say about each row."""

import json
from pathlib import Path

import msgspec

from fp4sub.errors import InputError
from fp4sub.sources import SAVE_AS_UTF8
from fp4sub.tuning.log import Final, Record, Settings, Trial, entries
from fp4sub.tuning.runner import CRASHED, WRONG


def read_finals(path: Path) -> list[Final]:
    """The last word on each row."""
    finals: dict[tuple[str, str, str], tuple[int, Final]] = {}
    last_wrong: dict[str, int] = {}  # by configuration
    for order, record in enumerate(_record(path, *entry) for entry in entries(path)):
        if isinstance(record, Trial):
            if record.outcome in (WRONG, CRASHED):
                last_wrong[_name(record, record.settings)] = order
            continue
        key = record.board, record.gpu, record.shapes[0] if record.row is None else record.row
        # A search that follows an unapplied one meets the same row, and may have run out of time.
        if key not in finals or record.winner.rounds:
            finals[key] = order, record
    if not finals:
        raise InputError(
            f"{path} holds no finished search. Run the search again to resume it. "
            f"If it did finish, the file may be in another encoding. {SAVE_AS_UTF8}"
        )

    def still_right(order: int, final: Final) -> Final:
        return final.without(lambda settings: last_wrong.get(_name(final, settings), -1) > order)

    return [still_right(order, final) for order, final in finals.values()]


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


def _name(record: Record, settings: Settings) -> str:
    """Of a configuration in one section of a table."""
    return json.dumps([record.board, record.gpu, settings], sort_keys=True)
