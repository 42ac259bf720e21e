"""The numbered versions under `out/<leaderboard>/<gpu>/history`. docs/history.md has the format."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from msgspec import structs

from fp4sub.boards import Destination
from fp4sub.errors import InputError
from fp4sub.files import locked, write_atomically
from fp4sub.history import entry
from fp4sub.history.entry import Origin, Version
from fp4sub.history.results import Result

SUBMISSION, ENTRY = "submission.py", "version.json"


class DamagedError(InputError):
    """One version cannot be read. The others are not affected."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _spellings(content: bytes) -> dict[str, bytes]:
    """By digest: the bytes, and what git makes of them when it converts their line endings."""
    unix = _unix(content)
    return {digest(each): each for each in {content, unix, unix.replace(b"\n", b"\r\n")}}


def _unix(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")


class History:
    """One target's versions. Readers need no lock, because every change is a single rename.

    Files that differ only in CRLF for LF count as the same.
    """

    def __init__(self, out: Path, target: Destination, warn: Callable[[str], None]) -> None:
        self.out, self.target = out, target
        self.current = out / target.leaderboard / target.runner / SUBMISSION
        self.folder = self.current.with_name("history")
        self.warn = warn
        self._warn_once = cache(lambda message: warn(f"warning: {message}"))
        self._read: dict[int, Version] = {}

    def path(self, number: int) -> Path:
        return self.folder / f"{number:04}" / SUBMISSION

    def numbers(self) -> list[int]:
        """Newest first, damaged ones included."""
        names = (path.name for path in self.folder.iterdir()) if self.folder.is_dir() else ()
        return sorted({int(name) for name in names if name.isdecimal()}, reverse=True)

    def version(self, number: int) -> Version:
        path = self.path(number).with_name(ENTRY)
        faults: list[str] = []
        try:
            version = entry.decode(path.read_bytes(), faults.append)
        except (OSError, ValueError, RecursionError) as error:
            cause = getattr(error, "strerror", None) or error
            raise DamagedError(
                f"{path} is damaged ({cause}). Mend it or restore it to see that version again."
            ) from error
        if faults:
            self._warn_once(f"{path} is damaged in part ({faults[0]}). The rest of it is used.")
        return structs.replace(version, number=number)

    def content(self, version: Version) -> bytes:
        """With the line endings that it was kept with."""
        path = self.path(version.number)
        with suppress(OSError, KeyError):
            if digest(content := path.read_bytes()) == version.sha256:
                return content
            return _spellings(content)[version.sha256]
        raise DamagedError(
            f"{path} is damaged: it is not the file that was kept. Its results still stand. "
            "Restore it to compare with it."
        )

    def fingerprint(self, version: Version) -> str:
        """The same for all versions of one file."""
        content = self._intact_content(version) or b""
        return digest(_unix(content)) if b"\r" in content else version.sha256

    def versions(self) -> Iterator[Version]:
        """Newest first. One whose entry is damaged is left out, with a warning."""
        for number in self.numbers():
            try:
                if number not in self._read:
                    self._read[number] = self.version(number)
                yield self._read[number]
            except DamagedError as error:
                self._warn_once(str(error))

    def is_intact(self, version: Version) -> bool:
        return self._intact_content(version) is not None

    def _intact_content(self, version: Version) -> bytes | None:
        try:
            return self.content(version)
        except DamagedError as error:
            self._warn_once(str(error))
            return None

    def find(self, content: bytes) -> Version | None:
        """The newest version with these bytes."""
        wanted = _spellings(content)
        return next((v for v in self.versions() if v.sha256 in wanted and self.is_intact(v)), None)

    def previous(self, content: bytes) -> Version | None:
        """The newest version with other bytes."""
        own = _spellings(content)
        return next((v for v in self.versions() if v.sha256 not in own and self.is_intact(v)), None)

    def results(self, content: bytes) -> list[Result]:
        """Oldest first. Results belong to the bytes, under whichever numbers those were kept."""
        wanted = _spellings(content)
        same = [version for version in self.versions() if version.sha256 in wanted]
        return [result for version in reversed(same) for result in version.results]

    def is_published(self, content: bytes) -> bool:
        """Whether an earlier render left exactly this as the current submission."""
        if not self.current.is_file() or _unix(self.current.read_bytes()) != _unix(content):
            return False
        version = self.find(content)
        return version is not None and version.origin == "render"

    def has_unkept_edit(self) -> bool:
        return self.current.is_file() and not self.find(self.current.read_bytes())

    def publish(self, content: bytes, note: str = "") -> tuple[Version, bool]:
        """Make a render the current submission. Returns its version, and whether that is new."""
        with self._writing():
            old = self.current.read_bytes() if self.current.exists() else None
            kept = self.find(old) if old is not None else None
            is_same = old is not None and _unix(old) == _unix(content)
            if kept and is_same:
                if old != content:
                    write_atomically(self.current, content)
                return kept, False
            if old is not None and not is_same and not kept:
                edit = self._add(old, "edit", "")
                self.warn(
                    f"{self.current} was edited by hand. It is kept as version {edit.number}."
                )
            newest = next(self.versions(), None)
            if newest and newest.sha256 in _spellings(content) and self.is_intact(newest):
                version, new = newest, False
            else:
                version, new = self._add(content, "render", note), True
            write_atomically(self.current, content)
            return version, new

    def record(
        self, content: bytes, results: Sequence[Result], origin: Origin, note: str = ""
    ) -> Version:
        """Add `results` to the version with these bytes, which is made if there is none."""
        with self._writing():
            version = self.find(content)
            if version is None:
                return self._add(content, origin, note, results)
            path = self.path(version.number).with_name(ENTRY)
            write_atomically(path, entry.with_results(path.read_bytes(), results))
            return self.version(version.number)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with locked(self.folder):
            if not (attributes := self.folder / ".gitattributes").exists():
                write_atomically(attributes, b"* -text\n")  # so that git converts nothing here
            self._read.clear()  # another writer may have added results
            yield
            self._read.clear()

    def _add(
        self, content: bytes, origin: Origin, note: str, results: Sequence[Result] = ()
    ) -> Version:
        version = Version(
            number=max(self.numbers(), default=0) + 1,
            kept=datetime.now(UTC).replace(microsecond=0),
            origin=origin,
            note=note,
            sha256=digest(content),
            results=tuple(results),
        )
        draft = self.folder / ".draft"
        shutil.rmtree(draft, ignore_errors=True)  # a writer that was killed may have left one
        try:
            write_atomically(draft / SUBMISSION, content)
            write_atomically(draft / ENTRY, entry.encode(version))
            draft.rename(self.path(version.number).parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return version
