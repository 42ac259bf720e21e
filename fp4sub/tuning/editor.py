"""Change one row of a table, and leave every other character as its author wrote it."""

import codecs
from contextlib import suppress
from dataclasses import replace

from fp4sub.boards import Shape, Target
from fp4sub.errors import InputError
from fp4sub.kernels import Kernel
from fp4sub.kernels.kernel import spell
from fp4sub.sources import Sources
from fp4sub.tables import Row, Span, Table
from fp4sub.tables.document import Entry, parse
from fp4sub.tables.load import section_in, stack, table_in
from fp4sub.tuning.log import settings_of, spelt
from fp4sub.tuning.yaml_edits import Edit, WrittenMapping, edited, insertion, scalar


class TableEditor:
    def __init__(self, sources: Sources, name: str) -> None:
        self._path, self._text = sources.path(name), sources.read(name)
        self._saved = self._path.read_bytes()
        self._tables: dict[tuple[str, str], Table] = {}

    def content(self) -> bytes:
        """With the line endings and byte-order mark that the file had."""
        text = self._text.replace("\n", "\r\n") if b"\r\n" in self._saved else self._text
        return text.encode("utf-8-sig" if self._saved.startswith(codecs.BOM_UTF8) else "utf-8")

    def table(self, target: Target) -> Table:
        if (key := (self._text, target.gpu.name)) not in self._tables:
            self._tables[key] = table_in(self._root, target, {})
        return self._tables[key]

    def set_row(self, target: Target, index: int, row: Row) -> None:
        """Change the row at `index` if it has the same `when`, or else add one above it."""
        before, wanted = self._text, self._all_rows(target)
        with suppress(InputError):
            if wanted[target.gpu.name][index].when == row.when:
                del wanted[target.gpu.name][index]
            else:
                rows = self._section(target)["shapes"]
                self._edit([insertion(self._text, rows, index, row.written_when)])
            wanted[target.gpu.name].insert(index, row)
            self._write_note(target, index, row.note)
            self._remove_stale_keys(target, index, row.config)
            self._write_keys(target, index, row.config)
            if self._all_rows(target) == wanted:
                return
        self._text = before
        raise InputError(
            "its row cannot be written so that it works and no other row changes. "
            f"Set {spelt(settings_of(row.config), {})} by hand."
        )

    @property
    def _root(self) -> Entry:
        return parse(self._text, str(self._path))

    def _all_rows(self, target: Target) -> dict[str, list[Row]]:
        """Of every section, since an anchor can tie them together."""
        gpus = {key.upper() for key in self._root.fields("a table")} & target.board.kernels.keys()
        tables = {gpu: self.table(target.board.target(gpu)) for gpu in gpus}
        return {gpu: [replace(row, place="") for row in tables[gpu].rows] for gpu in gpus}

    def _section(self, target: Target) -> dict[str, Entry]:
        return section_in(self._root, target).fields(target.gpu.name)

    def _row(self, target: Target, index: int) -> Entry:
        return self._section(target)["shapes"].items("shapes")[index]

    def _written(self, target: Target, index: int) -> WrittenMapping:
        return WrittenMapping(self._text, self._row(target, index).node)

    def _edit(self, edits: list[Edit]) -> None:
        self._text = edited(self._text, edits)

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
        section, own = self._section(target), self._row(target, index).fields("a row")
        defaults = section["defaults"].fields("defaults") if "defaults" in section else {}
        _, entries = stack(
            [defaults, own | {"kernel": Entry.typed(config.name, "")}], target, config.own_keys
        )
        current = {key: spell(value) for key, value in type(config)().settings.items()}
        current |= {key: entries[key].scalar(key, str) for key in entries.keys() & current.keys()}
        current["kernel"] = stack([defaults, own], target, config.own_keys)[0].name
        values = {key: spell(value) for key, value in settings_of(config).items()}
        changed = {key: text for key, text in values.items() if current[key] != text}

        row, edits = self._written(target, index), []
        if inner := row.inner(config.name):
            plain = {key for key in entries if entries[key] in (own.get(key), defaults.get(key))}
            waiting = [key for key in changed if key not in {"kernel", *plain}]
            edits = inner.assignments({key: changed.pop(key) for key in waiting})
        self._edit(edits + row.assignments(changed))


def exactly(target: Target, shape: Shape) -> dict[str, Span]:
    """The `when` of a shape's own row."""
    return {key: Span(shape.extents[key], shape.extents[key]) for key in target.board.dimensions}
