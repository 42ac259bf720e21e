"""The numbered versions under `out/<leaderboard>/<gpu>/history`. docs/history.md has the format."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, structs

from fp4sub.boards import Target
from fp4sub.errors import InputError
from fp4sub.files import locked, write_atomically
from fp4sub.history.results import Result

FORMAT = 1
SUBMISSION, ENTRY = "submission.py", "version.json"

Origin = Literal["render", "edit", "record", "bench"]


class Version(Struct, frozen=True, kw_only=True):
    format: int
    number: int
    kept: datetime
    origin: Origin
    note: str  # the `--set` of a render, or the name of a recorded file
    sha256: str
    results: tuple[Result, ...] = ()

    @property
    def when(self) -> str:
        return f"{self.kept.astimezone():%Y-%m-%d %H:%M}"


class _Format(Struct):
    format: int


class DamagedError(InputError):
    """One version cannot be read. The others are not affected."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class History:
    """One target's versions. Readers need no lock, because every change is a single rename."""

    def __init__(self, out: Path, target: Target, warn: Callable[[str], None]) -> None:
        self.target = target
        self.current = out / target.leaderboard / target.runner / SUBMISSION
        self.folder = self.current.with_name("history")
        self.warn = warn
        self._warned: set[str] = set()
        self._read: dict[int, Version] = {}

    def path(self, number: int) -> Path:
        return self.folder / f"{number:04}" / SUBMISSION

    def numbers(self) -> list[int]:
        """Newest first, damaged ones included."""
        names = (entry.name for entry in self.folder.iterdir()) if self.folder.is_dir() else ()
        return sorted({int(name) for name in names if name.isdecimal()}, reverse=True)

    def version(self, number: int) -> Version:
        path = self.folder / f"{number:04}/{ENTRY}"
        try:
            entry = path.read_bytes()
            if (found := msgspec.json.decode(entry, type=_Format).format) != FORMAT:
                raise DamagedError(f"{path} has format {found}, which needs a newer fp4sub.")
            return structs.replace(msgspec.json.decode(entry, type=Version), number=number)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise DamagedError(
                f"{path} is damaged ({cause}). To keep the {SUBMISSION} beside it again, "
                "use `fp4sub record`; then delete that folder."
            ) from error

    def content(self, version: Version) -> bytes:
        path = self.path(version.number)
        with suppress(OSError):
            if digest(content := path.read_bytes()) == version.sha256:
                return content
        raise DamagedError(
            f"{path} is damaged: it is not the file that was kept. Restore it or delete its folder."
        )

    def versions(self) -> Iterator[Version]:
        """Newest first. One whose entry is damaged is left out, with a warning."""
        for number in self.numbers():
            try:
                if number not in self._read:
                    self._read[number] = self.version(number)
                yield self._read[number]
            except DamagedError as error:
                self._skip(error)

    def is_intact(self, version: Version) -> bool:
        try:
            self.content(version)
        except DamagedError as error:
            self._skip(error)
            return False
        return True

    def find(self, content: bytes) -> Version | None:
        """The newest version with these bytes."""
        wanted = digest(content)
        return next((v for v in self.versions() if v.sha256 == wanted and self.is_intact(v)), None)

    def previous(self, content: bytes) -> Version | None:
        """The newest version with other bytes."""
        other = digest(content)
        return next((v for v in self.versions() if v.sha256 != other and self.is_intact(v)), None)

    def results(self, content: bytes) -> list[Result]:
        """Oldest first. Results belong to the bytes, under whichever numbers those were kept."""
        wanted = digest(content)
        same = [version for version in self.versions() if version.sha256 == wanted]
        return [result for version in reversed(same) for result in version.results]

    def is_published(self, content: bytes) -> bool:
        """Whether an earlier render left exactly this as the current submission."""
        version = (
            self.current.is_file() and self.current.read_bytes() == content and self.find(content)
        )
        return isinstance(version, Version) and version.origin == "render"

    def has_unkept_edit(self) -> bool:
        return self.current.is_file() and not self.find(self.current.read_bytes())

    def publish(self, content: bytes, note: str = "") -> tuple[Version, bool]:
        """Make a render the current submission. Returns its version, and whether that is new."""
        with self._writing():
            old = self.current.read_bytes() if self.current.exists() else None
            kept = self.find(old) if old is not None else None
            if kept and old == content:
                return kept, False
            if old is not None and old != content and not kept:
                edit = self._add(old, "edit", "")
                self.warn(
                    f"{self.current} was edited by hand. It is kept as version {edit.number}."
                )
            newest = next(self.versions(), None)
            if newest and newest.sha256 == digest(content) and self.is_intact(newest):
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
            earlier = (result for result in version.results if result not in results)
            version = structs.replace(version, results=(*earlier, *results))
            write_atomically(self.path(version.number).with_name(ENTRY), _encode(version))
            return version

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with locked(self.folder):
            self._read.clear()  # another writer may have added results
            yield
            self._read.clear()

    def _add(
        self, content: bytes, origin: Origin, note: str, results: Sequence[Result] = ()
    ) -> Version:
        version = Version(
            format=FORMAT,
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
            write_atomically(draft / ENTRY, _encode(version))
            draft.rename(self.path(version.number).parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return version

    def _skip(self, error: DamagedError) -> None:
        if str(error) not in self._warned:
            self._warned.add(str(error))
            self.warn(f"warning: {error}")


def _encode(version: Version) -> bytes:
    return msgspec.json.format(msgspec.json.encode(version)) + b"\n"
