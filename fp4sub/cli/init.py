"""`fp4sub init`."""

import json
import os
from contextlib import suppress
from pathlib import Path

from fp4sub.files import write_atomically
from fp4sub.sources import COPIES, PACKAGED, Sources, board_of, digest, read_text


def init() -> None:
    """Copy the packaged tables and templates here for editing. Overwrites no edit.

    Example: fp4sub init
    """
    sources = Sources()
    own_boards = set(map(board_of, sources.listing()))
    _copy("configs", [name for name in _packaged("configs") if board_of(name) not in own_boards])

    names = _packaged("templates")
    digests = {name: digest(read_text(PACKAGED / name)) for name in names}
    present = {name: digest(sources.own_text(name)) for name in names if sources.has(name)}
    different = [name for name in present if present[name] != digests[name]]
    outdated = [name for name in (*different, *sources.retired) if sources.is_unedited(name)]
    for name in outdated:
        Path(name).unlink()
        with suppress(OSError):  # unless the folder has other files
            os.removedirs(Path(name).parent)
    _copy("templates", names)
    if outdated:
        print(f"Replaced or removed {len(outdated)} unedited templates of an earlier release.")

    # An edited file keeps the record of what it started from.
    edited = {*different, *sources.retired}.difference(outdated)
    record = {name: digests[name] for name in names if name not in edited}
    record |= {name: copied for name, copied in sources.copied.items() if name in edited}
    if not sources.is_package:
        write_atomically(
            Path(COPIES), json.dumps(record, indent=2, sort_keys=True).encode() + b"\n"
        )


def _packaged(folder: str) -> list[str]:
    files = (path for path in (PACKAGED / folder).rglob("*") if path.is_file())
    return [f.relative_to(PACKAGED).as_posix() for f in files if "__pycache__" not in f.parts]


def _copy(folder: str, names: list[str]) -> None:
    absent = [name for name in names if not os.path.lexists(name)]
    for name in absent:
        write_atomically(Path(name), (PACKAGED / name).read_bytes())
    total = len(_packaged(folder))
    left = f", and left the {total - len(absent)} already here" if len(absent) < total else ""
    print(f"{folder}/: copied {len(absent)} of {total} files{left}.")
