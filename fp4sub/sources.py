"""Where tables and templates come from: the user's folder first, then the package."""

from pathlib import Path

from fp4sub.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel holds configs/ and templates/ inside the package, a checkout beside it.
PACKAGED = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
MAX_FILE_BYTES = 1_000_000


def read_text(path: Path) -> str:
    """A user's text file, without its byte-order mark and with plain newlines."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 ({error.reason}). Save it as UTF-8.") from error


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
