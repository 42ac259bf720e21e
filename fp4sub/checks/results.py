"""Keep the results of slow checks in the cache."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from fp4sub.cache import cached

T = TypeVar("T")


def remembered(recipe: object, kind: type[T], compute: Callable[[], T]) -> tuple[T, bool]:
    """The result, and whether it is an earlier one. `recipe` holds all that goes into it."""
    fresh: list[T] = []

    def store(folder: Path) -> None:
        fresh.append(compute())
        (folder / "result.json").write_bytes(msgspec.json.encode(fresh[0]))

    checks = [module.read_bytes() for module in sorted(Path(__file__).parent.glob("*.py"))]
    folder = cached("checks", (recipe, checks), store)
    return msgspec.json.decode((folder / "result.json").read_bytes(), type=kind), not fresh
