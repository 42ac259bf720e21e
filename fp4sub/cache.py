"""Keep builds, so that nothing that has not changed is built again.

A recipe holds all that is known to go into a build, in a form that `repr` spells out. Which headers
go in is only known afterwards, from the `.d` files that a compiler writes when it is given `-MD`.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from fp4sub.files import locked, write_atomically
from fp4sub.toolchain import cache_dir


def cached(kind: str, recipe: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled, now or earlier. Nothing is kept if `build` raises.

    Threads and processes may call this at once. A rebuild has a new folder, since a process that
    opens a library's path again is given the library that it already has.
    """
    entry = cache_dir() / kind / hashlib.sha256(repr(recipe).encode()).hexdigest()[:24]
    manifest = entry / "manifest.json"
    with locked(entry):
        with suppress(OSError, ValueError):
            name, stamps = json.loads(manifest.read_bytes())
            if stamps == _stamps(stamps):
                return Path(entry, name)
        manifest.unlink(missing_ok=True)
        for outdated in entry.glob("build-*"):
            shutil.rmtree(outdated, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(prefix="build-", dir=entry))
        began = folder.stat().st_mtime_ns
        build(folder)
        headers = headers_read(folder)
        with suppress(FileNotFoundError):
            # The compiler may have read a header just before it was edited.
            if all(header.stat().st_ctime_ns <= began for header in headers):
                stamps = _stamps(map(str, [*headers, *folder.iterdir()]))
                write_atomically(manifest, json.dumps([folder.name, stamps]).encode())
    return folder


def headers_read(folder: Path) -> set[Path]:
    """The files outside `folder` that the compilers which ran there have read."""
    paths = set()
    for rule in folder.glob("*.d"):
        _, _, prerequisites = os.fsdecode(rule.read_bytes()).partition(":")
        for word in re.findall(r"(?:\\[ #]|[^\s\\])+", prerequisites):
            paths.add(folder / word.replace("\\", "").replace("$$", "$"))
    return {path for path in paths if path.parent != folder}


def _stamps(paths: Iterable[str]) -> dict[str, list[int]]:
    stats = {path: Path(path).stat() for path in paths}
    return {path: [stat.st_size, stat.st_mtime_ns] for path, stat in stats.items()}
