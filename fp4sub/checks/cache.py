"""Remember builds, so that nothing that has not changed is compiled again."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import structs

from fp4sub.checks.compilation import Build
from fp4sub.files import write_atomically
from fp4sub.toolchain import cache_dir


def remembered(recipe: object, build: Callable[[], Build]) -> Build:
    """`recipe` holds all that goes into the build. Only one that went through is kept."""
    readers = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.*"))]
    digest = hashlib.sha256(repr((recipe, readers)).encode()).hexdigest()
    memo = cache_dir() / "builds" / f"{digest}.json"
    with suppress(OSError, msgspec.DecodeError):
        return structs.replace(msgspec.json.decode(memo.read_bytes(), type=Build), cached=True)
    result = build()
    if not result.failed and not result.skipped:
        with suppress(OSError):
            write_atomically(memo, msgspec.json.encode(result))
    return result
