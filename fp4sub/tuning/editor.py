"""Change one row of a table, and leave every other character as its author wrote it."""

import codecs
import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import Node

from fp4sub.boards import Shape, Target
from fp4sub.errors import InputError
from fp4sub.kernels import Kernel
from fp4sub.kernels.kernel import spell
from fp4sub.sources import Sources
from fp4sub.tables import Row, Span, Table, load_table
from fp4sub.tables.document import Entry, parse
from fp4sub.tuning.log import settings_of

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

    def set_row(self, target: Target, index: int, row: Row) -> None:
        """Change the row at `index` if it has the same `when`, or else add one above it."""
        before, config = self._text, row.config
        wanted = self._all_rows(target)
        rows = wanted[target.gpu.name]
        is_new = rows[index].when != row.when
        rows[index : index + (not is_new)] = [row]
        try:
            if is_new:
                self._edit([self._insertion(target, index, row.when)])
            entry = self._row(target, index)
            after = "when" if "when" in _own(entry) else None
            self._edit(self._assignments(entry, {"note": _scalar(row.note)}, after))
            for key in self._stale_keys(target, index, config):
                self._remove(target, index, key)
            self._edit(list(self._changes(target, index, config)))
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
        """Those at the same place come out in the order given."""
        for start, stop, text in sorted(edits, key=lambda edit: edit.start)[::-1]:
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
        edits = self._handover(row, key)
        # One separator goes with it, unless a comment shares its line.
        if key != list(_own(row))[-1] and (gap := _GAP_AFTER.match(self._text, stop)):
            stop = gap.end()
        elif not self._text[stop:].lstrip(" ").startswith("#"):
            start = len(self._text[:start].rstrip().removesuffix(","))
        self._edit([*edits, _Edit(start, stop, "")])

    def _handover(self, mapping: Entry, key: str) -> list[_Edit]:
        """Before a value goes, its anchor moves to its first use."""
        start, stop = self._value_span(mapping, key)
        anchor = re.match(r"&([\w-]+)", value := self._text[start:stop])
        alias = anchor and re.compile(rf"\*{anchor[1]}(?![\w-])").search(self._text, stop)
        return [_Edit(*alias.span(), value)] if alias else []

    def _changes(self, target: Target, index: int, config: Kernel) -> Iterator[_Edit]:
        """Into the row's own mapping for the kernel, if it has one that no other row shares."""
        section, row = self._section(target), self._row(target, index)
        chosen, waiting = _in_force(target, section, row, config)
        current = waiting | chosen
        values = {key: spell(value) for key, value in settings_of(config).items()}
        changed = {key: text for key, text in values.items() if current[key] != text}

        if (
            config.name in _own(row)
            and self._text[self._value_span(row, config.name)[0]] not in "&*"
        ):
            mapping = row.fields("a row")[config.name]
            inner = {key: changed.pop(key) for key in list(changed) if key not in chosen}
            yield from self._assignments(mapping, inner, after=next(reversed(_own(mapping)), None))
        yield from self._assignments(row, changed, after=next(reversed(_own(row))))

    def _assignments(
        self, mapping: Entry, values: dict[str, str], after: str | None
    ) -> list[_Edit]:
        """New keys follow the key `after`, or else come first."""
        own, edits = _own(mapping), []
        for key in values.keys() & own.keys():
            edits += [
                _Edit(*self._value_span(mapping, key), values[key]),
                *self._handover(mapping, key),
            ]

        added = [f"{key}: {text}" for key, text in values.items() if key not in own]
        if not own:
            end = mapping.node.end_mark.index - len("}")
            return [_Edit(end, end, ", ".join(added))]
        first, is_flow = mapping.node.value[0][0].start_mark, mapping.node.flow_style  # type: ignore[attr-defined]
        gap = ", " if is_flow else "\n" + " " * first.column
        if after is None:
            return [*edits, _Edit(first.index, first.index, "".join(each + gap for each in added))]
        end = self._value_span(mapping, after)[1]
        end += 0 if is_flow else len(self._text[end:].partition("\n")[0])  # past any comment
        return [*edits, _Edit(end, end, "".join(gap + each for each in added))]

    def _value_span(self, mapping: Entry, key: str) -> tuple[int, int]:
        """Where the value is written, which for an alias is not where its node is."""
        key_node, node = _own(mapping)[key]
        if alias := re.compile(r" *: +(\*[\w-]+)").match(self._text, key_node.end_mark.index):
            return alias.span(1)
        value = mapping._replace(node=node)
        if value.is_mapping and not node.flow_style:  # type: ignore[attr-defined]
            return node.start_mark.index, self._value_span(value, next(reversed(_own(value))))[1]
        return node.start_mark.index, len(self._text[: node.end_mark.index].rstrip())


def exactly(target: Target, shape: Shape) -> dict[str, Span]:
    """The `when` of a shape's own row."""
    return {key: Span(shape.extents[key], shape.extents[key]) for key in target.board.dimensions}


def _own(mapping: Entry) -> dict[str, tuple[Node, Node]]:
    """The nodes of each key and value that are written in the mapping itself."""
    return {key.value: (key, value) for key, value in mapping.node.value}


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


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"\w[\w .()/+-]*[\w)]", text)
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())
