"""The user's files. Tables and templates come from their folder first, then from the package."""

import io
import os
import sys
from pathlib import Path

from fp4sub.errors import InputError
from fp4sub.files import read_at_most, write_atomically

_PACKAGE = Path(__file__).parent
# A wheel holds configs/ and templates/ inside the package, a checkout beside it.
PACKAGED = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
MAX_FILE_BYTES = 1_000_000
MAX_INPUT_BYTES = 2_000_000  # of a file to compare or record; the server takes half as much


def within_limit(content: bytes, place: object, limit: int = MAX_FILE_BYTES) -> bytes:
    if len(content) > limit:
        raise InputError(f"{place} is larger than the limit of {limit:,} bytes.")
    return content


def as_text(content: bytes, place: object) -> str:
    """A user's text, without its byte-order mark and with plain newlines."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{place} is not UTF-8 ({error.reason}). Save it as UTF-8.") from error


def read_text(path: Path) -> str:
    return as_text(within_limit(read_at_most(path, MAX_FILE_BYTES), path), path)


def read_input(path: Path) -> bytes:
    """A file to compare or record, or stdin for `-`."""
    if path == Path("-"):
        return within_limit(sys.stdin.buffer.read(MAX_INPUT_BYTES + 1), "stdin", MAX_INPUT_BYTES)
    return within_limit(read_at_most(path, MAX_INPUT_BYTES), path, MAX_INPUT_BYTES)


def copy_packaged(folder: str) -> tuple[int, int]:
    """Copy `configs` or `templates` here. Returns how many files were absent, and of how many."""
    files = (path for path in (PACKAGED / folder).rglob("*") if path.is_file())
    names = [path.relative_to(PACKAGED) for path in files if "__pycache__" not in path.parts]
    absent = [name for name in names if not os.path.lexists(name)]
    for name in absent:
        write_atomically(name, (PACKAGED / name).read_bytes())
    return len(absent), len(names)


class Sources:
    """The files under `configs/` and `templates/`, named by their relative paths."""

    def __init__(self, folder: Path = Path()) -> None:
        self.folder = folder
        self.overrides: set[str] = set()  # the names read from `folder` in place of the package

    def path(self, name: str) -> Path:
        own = self.folder / name
        if not own.is_file():
            return PACKAGED / name
        if self.folder.resolve() != PACKAGED.resolve():
            self.overrides.add(name)
        return own

    def read(self, name: str) -> str:
        return read_text(self.path(name))
