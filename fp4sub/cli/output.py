"""Results go to stdout, and notices and progress to stderr. Rich loads only where it is used."""

import codecs
import io
import json
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

T = TypeVar("T")
_UNWRAPPED = 10_000
_PLAIN = {"×": "x", "µ": "u", "±": "+-", "→": "->", "⋯": "...", "…": "..."}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def prepare() -> None:
    """Where the terminal's encoding lacks a symbol, print its plain spelling."""

    def respell(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        symbols = error.object[error.start : error.end]
        return "".join(_PLAIN.get(c) or ascii(c)[1:-1] for c in symbols), error.end

    codecs.register_error("respell", respell)
    for file in sys.stdout, sys.stderr:
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(errors="respell")


def printable(text: str, keep: str = "\t") -> str:
    """Users' text, with whatever a terminal would obey written as an escape."""
    return _CONTROL.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], text)


def notice(text: str) -> None:
    print(printable(text, keep="\t\n"), file=sys.stderr)


def print_bytes(content: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def print_path(path: Path) -> None:
    """As the system spells it, so that another program can open it in any locale."""
    print_bytes(os.fsencode(path) + b"\n")


def print_json(report: object) -> None:
    """In ASCII, so that it is the same JSON in any encoding."""
    print(json.dumps(msgspec.to_builtins(report, enc_hook=str), indent=2))


def console() -> "Console":
    """Takes no text as markup. Piped, it neither colours nor wraps."""
    from rich.console import Console

    width = None if sys.stdout.isatty() else _UNWRAPPED
    return Console(markup=False, emoji=False, highlight=False, width=width)


def table(*left: str, right: Iterable[str] = ()) -> "Table":
    """A table whose columns of text are followed by columns of numbers."""
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in left:
        grid.add_column(heading, overflow="fold")
    for heading in right:
        grid.add_column(heading, justify="right", overflow="fold")
    return grid


def with_progress(items: Iterable[T], total: int, description: str) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)
