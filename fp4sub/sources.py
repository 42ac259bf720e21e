"""The user's files. Tables and templates come from their folder first, then from the package."""

import hashlib
import io
import json
import re
import sys
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from fp4sub.boards import BY_NAME, Board, project
from fp4sub.errors import InputError
from fp4sub.files import read_at_most

_PACKAGE = Path(__file__).parent
# A wheel holds configs/ and templates/ inside the package, a checkout beside it.
PACKAGED = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
MAX_FILE_BYTES = 1_000_000
MAX_INPUT_BYTES = 2_000_000  # of a file to compare or record; the server takes half as much
SAVE_AS_UTF8 = "Save it as UTF-8: Windows PowerShell's `>`, for one, writes UTF-16."
COPIES = "templates/.copies.json"  # the digest of each template as `init` copied it
UPGRADE = (
    "Move the templates that you edited elsewhere, run `fp4sub init`, and make your edits again in "
    "the new copies. The changelog says where each file went."
)

_OUTDATED = (
    "notice: unedited templates of an earlier release are here, and the package's are used "
    "instead. `fp4sub init` brings them up to date."
)
_TEMPLATE_FILE = re.compile(r"templates(/\w[\w.-]*)+")  # since `init` removes retired ones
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


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Sources:
    """The files under `configs/` and `templates/`, named by their relative paths.

    A copy of a template that nobody has edited gives way to the packaged file, if that has changed.
    """

    def __init__(self, folder: Path = Path()) -> None:
        self.folder = folder
        self.is_package = folder.resolve() == PACKAGED.resolve()
        self.overrides: set[str] = set()  # the names read that differ from the package's
        self.notices: set[str] = set()  # of files that look meant for use, and were not read

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def own_path(self, name: str) -> Path:
        return self.folder / name

    def own_text(self, name: str) -> str:
        return read_text(self.folder / name)

    def path(self, name: str) -> Path:
        return self.own_path(name) if self._is_own(name) else PACKAGED / name

    def read(self, name: str) -> str:
        return self.own_text(name) if self._is_own(name) else read_text(PACKAGED / name)

    @cached_property
    def copied(self) -> dict[str, str]:
        """The digest of each template that `init` has recorded."""
        try:
            return dict(json.loads(self.own_text(COPIES))) if self.has(COPIES) else {}
        except (ValueError, TypeError) as error:
            cause = f"{self.own_path(COPIES)} is damaged ({error})"
            raise InputError(f"{cause}. Remove it, and run `fp4sub init`.") from error

    @cached_property
    def released(self) -> dict[str, str]:
        """The same for the first release, whose `init` kept no record."""
        return dict(json.loads((_PACKAGE / "released_templates.json").read_bytes()))

    def is_unedited(self, name: str) -> bool:
        return digest(self.own_text(name)) in (self.copied.get(name), self.released.get(name))

    @cached_property
    def retired(self) -> list[str]:
        """The folder's copies of templates that the package no longer has."""
        names = sorted(filter(_TEMPLATE_FILE.fullmatch, self.released | self.copied))
        return [name for name in names if self.has(name) and not (PACKAGED / name).exists()]

    def refuse_retired_templates(self) -> None:
        if self.is_package or not self.retired:
            return
        if edited := [name for name in self.retired if not self.is_unedited(name)]:
            cause = "this release cannot use these edited templates of an earlier one"
            raise InputError(f"{cause}: {', '.join(edited)}. {UPGRADE}")
        self.notices.add(_OUTDATED)

    def upgrade_advice(self) -> str:
        """What to add if a template includes one that is not there."""
        names = self.overrides.intersection(self.released)
        return f"\nIs {min(names)} from an earlier release? {UPGRADE}" if names else ""

    def _is_own(self, name: str) -> bool:
        if not self.has(name) or self.is_package:
            return self.is_package
        packaged = read_text(PACKAGED / name) if (PACKAGED / name).is_file() else None
        if self.own_text(name) == packaged:
            return True
        if name.startswith("templates/") and self.is_unedited(name):
            self.notices.add(_OUTDATED)
            return False
        if packaged and self.copied.get(name) not in (None, digest(packaged)):
            self.notices.add(
                f"notice: {PACKAGED / name} has changed since you copied and edited it."
            )
        self.overrides.add(name)
        return True

    def listing(self) -> list[str]:
        """The names of the folder's own files in `configs/`."""
        paths = (self.folder / "configs").glob("*")
        return sorted(f"configs/{path.name}" for path in paths if path.is_file())

    def table(self, board: Board) -> str:
        """The name of the board's table, however its owner has spelt it."""
        listing = self.listing()
        found = [name for name in listing if board_of(name) == board.name]
        if len(found) > 1:
            raise InputError(f"{' and '.join(found)} are tables of one board. Keep one there.")
        if found:
            return found[0]
        usual = f"configs/{board.name}.yaml"
        for name in listing:
            if not board_of(name) and _nearest_board(name) == board.name:
                self.notices.add(f"notice: {name} is not read. To use it, name it {usual}.")
        return usual


def _boards_by_spelling() -> dict[str, str]:
    own = {_plain(name): name for name in project.definitions()}
    return own | {_plain(name): board.name for name, board in BY_NAME.items()}


def _plain(name: str) -> str:
    return name.lower().replace("_", "-")


def board_of(name: str) -> str | None:
    """The board whose table has this name."""
    table = _TABLE_FILE.fullmatch(name)
    return _boards_by_spelling().get(_plain(table[1])) if table else None


def _nearest_board(name: str) -> str | None:
    boards = _boards_by_spelling()
    stem = Path(name).name.partition(".")[0]
    nearest = get_close_matches(_plain(stem), boards, n=1)
    return boards[nearest[0]] if nearest else None
