"""The user's files. Tables and templates come from their folder first, then from the package."""

import io
import os
import re
import sys
from difflib import get_close_matches
from pathlib import Path

from fp4sub.boards import BOARDS, Board
from fp4sub.errors import InputError
from fp4sub.files import read_at_most, write_atomically

_PACKAGE = Path(__file__).parent
# A wheel holds configs/ and templates/ inside the package, a checkout beside it.
PACKAGED = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
MAX_FILE_BYTES = 1_000_000
MAX_INPUT_BYTES = 2_000_000  # of a file to compare or record; the server takes half as much
SAVE_AS_UTF8 = "Save it as UTF-8: Windows PowerShell's `>`, for one, writes UTF-16."

_TABLE_FILE = re.compile(r"configs/(.+)\.ya?ml(?:\.txt)?", re.IGNORECASE)


def within_limit(content: bytes, place: object, limit: int = MAX_FILE_BYTES) -> bytes:
    if len(content) > limit:
        raise InputError(f"{place} is larger than the limit of {limit:,} bytes.")
    return content


def as_text(content: bytes, place: object) -> str:
    """A user's text, without its byte-order mark and with plain newlines."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{place} is not UTF-8 ({error.reason}). {SAVE_AS_UTF8}") from error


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
    own_tables = {_board_of(name) for name in Sources().listing()} - {None}
    absent = [
        name
        for name in names
        if not os.path.lexists(name) and _board_of(name.as_posix()) not in own_tables
    ]
    for name in absent:
        write_atomically(name, (PACKAGED / name).read_bytes())
    return len(absent), len(names)


class Sources:
    """The files under `configs/` and `templates/`, named by their relative paths."""

    def __init__(self, folder: Path = Path()) -> None:
        self.folder = folder
        self.overrides: set[str] = set()  # the names read from `folder` in place of the package
        self.notices: set[str] = set()  # of files that look meant for use, and were not read

    def path(self, name: str) -> Path:
        own = self.folder / name
        if not own.is_file():
            return PACKAGED / name
        if self.folder.resolve() != PACKAGED.resolve():
            self.overrides.add(name)
        return own

    def read(self, name: str) -> str:
        return read_text(self.path(name))

    def listing(self) -> list[str]:
        """The names of the folder's own files in `configs/`."""
        paths = (self.folder / "configs").glob("*")
        return sorted(f"configs/{path.name}" for path in paths if path.is_file())

    def table(self, board: Board) -> str:
        """The name of the board's table, however its owner has spelt it."""
        listing = self.listing()
        found = [name for name in listing if _board_of(name) == board.name]
        if len(found) > 1:
            raise InputError(f"{' and '.join(found)} are tables of one board. Keep one there.")
        if found:
            return found[0]
        usual = f"configs/{board.name}.yaml"
        for name in listing:
            if not _board_of(name) and _nearest_board(name) == board.name:
                self.notices.add(f"notice: {name} is not read. To use it, name it {usual}.")
        return usual


def _boards_by_spelling() -> dict[str, str]:
    return {
        _plain(name): board.name
        for board in BOARDS
        for name in (board.name, *board.leaderboards.values())
    }


def _plain(name: str) -> str:
    return name.lower().replace("_", "-")


def _board_of(name: str) -> str | None:
    """The board whose table has this name."""
    table = _TABLE_FILE.fullmatch(name)
    return _boards_by_spelling().get(_plain(table[1])) if table else None


def _nearest_board(name: str) -> str | None:
    boards = _boards_by_spelling()
    stem = Path(name).name.partition(".")[0]
    nearest = get_close_matches(_plain(stem), boards, n=1)
    return boards[nearest[0]] if nearest else None
