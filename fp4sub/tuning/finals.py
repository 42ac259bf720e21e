"""What a tuning log, or a sweep's output, has to say about each row."""

from pathlib import Path

import msgspec

from fp4sub.errors import InputError
from fp4sub.sources import SAVE_AS_UTF8
from fp4sub.tuning.log import Final, Trial, entries, standing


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
