"""Results go to stdout, and notices and progress to stderr. Rich loads only where it is used."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

import msgspec

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

T = TypeVar("T")
_UNWRAPPED = 10_000


def notice(text: str) -> None:
    print(text, file=sys.stderr)


def print_json(report: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(report, enc_hook=str).decode()))


def console() -> "Console":
    """Takes no text as markup. Piped, it neither colours nor wraps."""
    from rich.console import Console

    width = None if sys.stdout.isatty() else _UNWRAPPED
    return Console(markup=False, emoji=False, highlight=False, width=width)


def table(*left: str, right: Iterable[str] = ()) -> "Table":
    """A table whose columns of text are followed by columns of numbers."""
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in left:
        grid.add_column(heading, overflow="fold")
    for heading in right:
        grid.add_column(heading, justify="right", overflow="fold")
    return grid


def with_progress(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import track

    errors = Console(stderr=True)
    yield from track(
        items, description, total, console=errors, transient=True, disable=not errors.is_terminal
    )
