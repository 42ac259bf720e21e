"""Remember slow checks, so that nothing that has not changed is compiled or analysed again.

A recipe holds all that goes into a result, in a form that `repr` spells out. The cache only saves
time, so one that is damaged or cannot be written is passed over.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from fp4sub.files import write_atomically
from fp4sub.toolchain import cache_dir

T = TypeVar("T")


def recall(recipe: object, kind: type[T]) -> T | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_path(recipe).read_bytes(), type=kind)
    return None


def remember(recipe: object, result: object) -> None:
    with suppress(OSError):
        write_atomically(_path(recipe), msgspec.json.encode(result))


def _path(recipe: object) -> Path:
    digest = hashlib.sha256(repr(recipe).encode())
    for module in sorted(Path(__file__).parent.glob("*.*")):  # a result depends on these too
        digest.update(module.read_bytes())
    return cache_dir() / "checks" / f"{digest.hexdigest()}.json"
