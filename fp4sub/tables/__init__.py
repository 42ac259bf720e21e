"""From `configs/<board>.yaml` to rows that are known to work."""

from collections.abc import Iterable, Mapping

from fp4sub.boards import Target
from fp4sub.errors import InputError
from fp4sub.sources import Sources
from fp4sub.tables.rows import Row, Span, Table

__all__ = ["Row", "Span", "Table", "load_table", "parse_settings"]


def load_table(target: Target, sources: Sources, settings: Mapping[str, str]) -> Table:
    """The rows for `target`, with `settings` overriding a key in every one."""
    from fp4sub.tables import document, load  # a sweep has this package, but no YAML parser

    name = sources.table(target.board)
    root = document.parse(sources.read(name), str(sources.path(name)))
    return load.table_in(root, target, settings)


def parse_settings(assignments: Iterable[str]) -> dict[str, str]:
    """Read the arguments of `--set`."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes key=value, such as stages=4, not {assignment!r}.")
        settings[key.strip()] = value
    return settings
