"""A version's `version.json`. docs/history.md has the format."""

import codecs
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, structs

from fp4sub.history.results import Result, Time

FORMAT = 1

Origin = Literal["render", "edit", "record", "bench"]
T = TypeVar("T")


class Version(Struct, frozen=True, kw_only=True):
    """The defaults stand in for fields that are damaged."""

    format: int = FORMAT
    number: int = 0
    kept: datetime | None = None
    origin: Origin | None = None
    note: str = ""  # the `--set` of a render, or the name of a recorded file
    sha256: str = ""
    results: tuple[Result, ...] = ()

    @property
    def when(self) -> str:
        return f"{self.kept.astimezone():%Y-%m-%d %H:%M}" if self.kept else "at an unknown time"


def encode(entry: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(entry)) + b"\n"


def decode(content: bytes, on_damage: Callable[[str], None]) -> Version:
    """Every field, result and time that is intact. Raises ValueError if none can be trusted."""

    def intact(value: object, kind: type[T]) -> T | None:
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            on_damage(str(error))
            return None

    entry = _fields(content)
    if version := intact(entry, Version):
        return version
    results = []
    for result in _as_list(entry.pop("results", [])):
        if isinstance(result, dict) and "times" in result:
            result["times"] = [time for time in _as_list(result["times"]) if intact(time, Time)]
            if not any(map(result.get, ("times", "score", "failures"))):
                continue
        results.append(intact(result, Result))
    fields = {key: value for key, value in entry.items() if intact({key: value}, Version)}
    return structs.replace(msgspec.convert(fields, Version), results=tuple(filter(None, results)))


def with_results(content: bytes, results: Sequence[Result]) -> bytes:
    """`results` go last, once each. All else stays, whether or not it can be read."""
    entry = _fields(content)
    added = msgspec.json.decode(encode(results))
    earlier = [result for result in _as_list(entry.get("results", [])) if result not in added]
    return encode(entry | {"results": earlier + added})


def _fields(content: bytes) -> dict[str, Any]:
    entry = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=dict[str, Any])
    if entry.get("format") != FORMAT:
        raise ValueError(f"its format is {entry.get('format')}, and this fp4sub reads {FORMAT}")
    return entry


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
