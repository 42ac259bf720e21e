"""Change one row of a table, and leave every other character as its author wrote it."""

import codecs
import functools
from dataclasses import replace
from pathlib import Path

from fp4sub.boards import Shape, Target
from fp4sub.errors import InputError
from fp4sub.kernels import Kernel
from fp4sub.kernels.kernel import spell
from fp4sub.sources import Sources
from fp4sub.tables import Row, Span, Table, load_table
from fp4sub.tables.document import Entry, parse
from fp4sub.tuning.log import settings_of
from fp4sub.tuning.yaml_edits import Edit, WrittenMapping, edited, insertion, scalar


class _Draft(Sources):
    """Stands in for the table's file."""

    def __init__(self, text: str, place: Path) -> None:
        super().__init__()
        self._text, self._place = text, place

    def listing(self) -> list[str]:
        return []

    def path(self, name: str) -> Path:
        return self._place

    def read(self, name: str) -> str:
        return self._text


class TableEditor:
    def __init__(self, sources: Sources, name: str) -> None:
        self._path, self._text = sources.path(name), sources.read(name)
        self._saved = self._path.read_bytes()
        self._parse = functools.cache(lambda text: parse(text, str(self._path)).fields("a table"))
        self._tables: dict[tuple[str, str], Table] = {}

    def content(self) -> bytes:
        """With the line endings and byte-order mark that the file had."""
        text = self._text.replace("\n", "\r\n") if b"\r\n" in self._saved else self._text
        return codecs.BOM_UTF8 * self._saved.startswith(codecs.BOM_UTF8) + text.encode()

    def table(self, target: Target) -> Table:
        if (key := (self._text, target.gpu.name)) not in self._tables:
            self._tables[key] = load_table(target, _Draft(self._text, self._path), {})
        return self._tables[key]

    def set_row(self, target: Target, index: int, row: Row) -> None:
        """Change the row at `index` if it has the same `when`, or else add one above it."""
        before, config = self._text, row.config
        wanted = self._all_rows(target)
        rows = wanted[target.gpu.name]
        is_new = rows[index].when != row.when
        rows[index : index + (not is_new)] = [row]
        try:
            if is_new:
                self._insert(target, index, row.when)
            self._write_note(target, index, row.note)
            self._remove_stale_keys(target, index, config)
            self._write_keys(target, index, config)
            mended = self._all_rows(target) == wanted
        except InputError:
            mended = False
        if not mended:
            self._text = before
            settings = " ".join(f"{key}={spell(value)}" for key, value in config.settings.items())
            raise InputError(
                "its row cannot be written so that it works and no other row changes. "
                f"Set kernel={config.name} {settings} by hand."
            )

    def _all_rows(self, target: Target) -> dict[str, list[Row]]:
        """Of every section, since an anchor can tie them together."""
        sections = {key.upper() for key in self._parse(self._text)}
        board = target.board
        tables = {gpu: self.table(board.target(gpu)) for gpu in sections & board.kernels.keys()}
        return {gpu: [replace(row, place="") for row in tables[gpu].rows] for gpu in tables}

    def _section(self, target: Target) -> dict[str, Entry]:
        sections = self._parse(self._text)
        name = next(key for key in sections if key.upper() == target.gpu.name)
        return sections[name].fields(name)

    def _row(self, target: Target, index: int) -> Entry:
        return self._section(target)["shapes"].items("shapes")[index]

    def _written(self, target: Target, index: int) -> WrittenMapping:
        return WrittenMapping(self._text, self._row(target, index).node)

    def _edit(self, edits: list[Edit]) -> None:
        self._text = edited(self._text, edits)

    def _insert(self, target: Target, index: int, when: dict[str, Span]) -> None:
        sizes = ", ".join(f"{key}: {span.min}" for key, span in when.items())
        rows = self._section(target)["shapes"]
        self._edit([insertion(self._text, rows, index, f"when: {{{sizes}}}")])

    def _write_note(self, target: Target, index: int, note: str) -> None:
        row = self._written(target, index)
        after = row.keys.index("when") + 1 if "when" in row.keys else 0
        self._edit(row.assignments({"note": scalar(note)}, after))

    def _remove_stale_keys(self, target: Target, index: int, config: Kernel) -> None:
        """The row's own keys, and merges of keys, that only another kernel has."""
        known = {"when", "note", *settings_of(config), *target.board.kernels[target.gpu.name]}
        stale = self._row(target, index).fields("a row").keys() - known
        own = self._written(target, index).keys
        for key in {key if key in own else "<<" for key in stale}:
            self._edit(self._written(target, index).removal(key))

    def _write_keys(self, target: Target, index: int, config: Kernel) -> None:
        """Into the row's mapping for the kernel, if it has one and nothing overrides them there."""
        chosen, waiting = _in_force(target, self._section(target), self._row(target, index), config)
        current = waiting | chosen
        values = {key: spell(value) for key, value in settings_of(config).items()}
        changed = {key: text for key, text in values.items() if current[key] != text}

        row, edits = self._written(target, index), []
        if inner := row.inner(config.name):
            edits = inner.assignments({key: changed[key] for key in changed if key not in chosen})
            changed = {key: changed[key] for key in changed if key in chosen}
        self._edit(edits + row.assignments(changed))


def exactly(target: Target, shape: Shape) -> dict[str, Span]:
    """The `when` of a shape's own row."""
    return {key: Span(shape.extents[key], shape.extents[key]) for key in target.board.dimensions}


def _in_force(
    target: Target, section: dict[str, Entry], row: Entry, config: Kernel
) -> tuple[dict[str, str], dict[str, str]]:
    """What each key would be in this row if only its kernel were set, as text.

    First come the keys of the row and the defaults, and then those that they override.
    """
    name, fields = config.name, row.fields("a row")
    defaults = section["defaults"].fields("defaults") if "defaults" in section else {}
    first = target.board.kernels[target.gpu.name][0]
    inherited = defaults["kernel"].scalar("kernel", str) if "kernel" in defaults else first

    def texts(layer: dict[str, Entry]) -> dict[str, str]:
        return {key: layer[key].scalar(key, str) for key in settings_of(config) if key in layer}

    chosen = {"kernel": inherited} | texts(defaults if inherited == name else {}) | texts(fields)
    waiting = {key: spell(value) for key, value in type(config)().settings.items()}
    for layer in defaults, fields:
        waiting |= texts(layer[name].fields(name)) if name in layer else {}
    return chosen, waiting
