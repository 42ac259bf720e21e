"""Change one row of a table, and leave every other character as its author wrote it."""

import codecs
import functools
import json
import re
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import Node, ScalarNode

from fp4sub.boards import Shape, Target
from fp4sub.errors import InputError
from fp4sub.kernels import Kernel
from fp4sub.kernels.kernel import spell
from fp4sub.sources import Sources
from fp4sub.tables import Row, Span, Table, load_table
from fp4sub.tables.document import Entry, parse

_ROW_KEYS = ("when", "note", "kernel")
_GAP_AFTER = re.compile(r" *,\s*| *\n *")


class _Edit(NamedTuple):
    start: int
    stop: int
    text: str


class _Draft(Sources):
    """Stands in for the table's file."""

    def __init__(self, text: str, place: Path) -> None:
        super().__init__()
        self._text, self._place = text, place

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

    def has_own_row(self, target: Target, shape: Shape) -> bool:
        return self.table(target).row_for(shape).when == _exactly(target, shape)

    def set_row(self, target: Target, shape: Shape, config: Kernel, note: str) -> None:
        """Change the shape's own row, or add one above the row that has served it."""
        before, when = self._text, _exactly(target, shape)
        wanted = self._all_rows(target)
        rows = wanted[target.gpu.name]
        index = next(index for index, row in enumerate(rows) if row.matches(shape))
        is_new = rows[index].when != when
        rows[index : index + (not is_new)] = [Row(when, config, note, "")]
        try:
            if is_new:
                self._edit([self._insertion(target, index, when)])
            for key in self._stale_keys(target, index, config):
                self._remove(target, index, key)
            self._edit(list(self._assignments(target, index, config, note)))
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
        return {
            gpu: [
                Row(r.when, r.config, r.note, "") for r in self.table(target.board.target(gpu)).rows
            ]
            for gpu in target.board.kernels
            if gpu in sections
        }

    def _section(self, target: Target) -> dict[str, Entry]:
        sections = self._parse(self._text)
        name = next(key for key in sections if key.upper() == target.gpu.name)
        return sections[name].fields(name)

    def _row(self, target: Target, index: int) -> Entry:
        return self._section(target)["shapes"].items("shapes")[index]

    def _edit(self, edits: list[_Edit]) -> None:
        for start, stop, text in sorted(edits, reverse=True):
            self._text = self._text[:start] + text + self._text[stop:]

    def _insertion(self, target: Target, index: int, when: dict[str, Span]) -> _Edit:
        shapes = self._section(target)["shapes"]
        start = shapes.items("shapes")[index].node.start_mark.index
        row = f"when: {{{', '.join(f'{key}: {span.min}' for key, span in when.items())}}}"
        if shapes.node.flow_style:  # type: ignore[attr-defined]
            return _Edit(start, start, f"{{{row}}}, ")
        # The comments right above a row stay with it.
        *_, item = re.finditer(r"^(?: *#.*\n)*( *)-(?!\S)", self._text[:start], re.MULTILINE)
        return _Edit(item.start(), item.start(), f"{item[1]}- {row}\n")

    def _stale_keys(self, target: Target, index: int, config: Kernel) -> list[str]:
        """The row's own keys, and merges of keys, that only another kernel has."""
        row = self._row(target, index)
        known = {*_ROW_KEYS, *config.settings, *target.board.kernels[target.gpu.name]}
        own, unknown = _own(row), row.fields("a row").keys() - known
        return [*(unknown & own.keys()), *["<<"] * bool(unknown - own.keys())]

    def _remove(self, target: Target, index: int, key: str) -> None:
        row = self._row(target, index)
        key_node, _ = _own(row)[key]
        start, stop = key_node.start_mark.index, self._value_span(row, key)[1]
        value = self._text[slice(*self._value_span(row, key))]
        edits = []
        anchor = re.match(r"&([\w-]+)", value)
        if alias := anchor and re.compile(rf"\*{anchor[1]}(?![\w-])").search(self._text, stop):
            edits.append(_Edit(*alias.span(), value))  # the anchor moves to its first use
        # One separator goes with it, unless a comment shares its line.
        if key != list(_own(row))[-1] and (gap := _GAP_AFTER.match(self._text, stop)):
            stop = gap.end()
        elif not self._text[stop:].lstrip(" ").startswith("#"):
            start = len(self._text[:start].rstrip().removesuffix(","))
        self._edit([*edits, _Edit(start, stop, "")])

    def _assignments(
        self, target: Target, index: int, config: Kernel, note: str
    ) -> Iterator[_Edit]:
        section = self._section(target)
        row = section["shapes"].items("shapes")[index]
        own, current = _own(row), _in_force(target, section, row, config)
        values = {"note": _scalar(note), "kernel": config.name}
        values |= {key: spell(value) for key, value in config.settings.items()}
        changed = {key: text for key, text in values.items() if current.get(key) != text}
        for key in changed.keys() & own.keys():
            yield _Edit(*self._value_span(row, key), changed[key])

        added = [f"{key}: {text}" for key, text in changed.items() if key not in own]
        end = self._value_span(row, "when")[1]
        if row.node.flow_style:  # type: ignore[attr-defined]
            yield _Edit(end, end, "".join(f", {entry}" for entry in added))
        else:
            end += len(self._text[end:].partition("\n")[0])
            indent = " " * own["when"][0].start_mark.column
            yield _Edit(end, end, "".join(f"\n{indent}{entry}" for entry in added))

    def _value_span(self, row: Entry, key: str) -> tuple[int, int]:
        """Where the value is written in this row, which for an alias is not where its node is."""
        key_node, node = _own(row)[key]
        if alias := re.compile(r" *: +(\*[\w-]+)").match(self._text, key_node.end_mark.index):
            return alias.span(1)
        last = node
        while not isinstance(last, ScalarNode) and not last.flow_style:  # type: ignore[attr-defined]
            last = last.value[-1][1] if isinstance(last.value[-1], tuple) else last.value[-1]
        return node.start_mark.index, len(self._text[: last.end_mark.index].rstrip())


def _exactly(target: Target, shape: Shape) -> dict[str, Span]:
    return {key: Span(shape.extents[key], shape.extents[key]) for key in target.board.dimensions}


def _own(row: Entry) -> dict[str, tuple[Node, Node]]:
    """The nodes of each key and value that are written in the row itself."""
    own = {key.value: (key, value) for key, value in row.node.value}
    if "when" not in own:
        row.refuse("its `when` comes from another row.")
    return own


def _in_force(target: Target, section: dict[str, Entry], row: Entry, to: Kernel) -> dict[str, str]:
    """What each key would be in this row if only its kernel were set, as text."""
    first = target.board.kernels[target.gpu.name][0]
    defaults = section["defaults"].fields("defaults") if "defaults" in section else {}
    fields = row.fields("a row")
    inherited = defaults["kernel"].scalar("kernel", str) if "kernel" in defaults else first
    waiting = (layer[to.name].fields(to.name) for layer in (fields, defaults) if to.name in layer)
    entries = ChainMap(fields, defaults if inherited == to.name else {}, *waiting)
    texts = {key: spell(value) for key, value in type(to)().settings.items()} | {
        "kernel": inherited
    }
    return texts | {key: entries[key].scalar(key, str) for key in texts if key in entries}


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"\w[\w .()/+-]*[\w)]", text)
    return text if plain else json.dumps(text)
