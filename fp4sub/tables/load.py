"""Read one GPU's section of a table, and refuse every row that cannot work."""

from collections.abc import Mapping
from typing import Any

from fp4sub.boards import Board, Target
from fp4sub.errors import InputError, unknown
from fp4sub.kernels import KERNELS, Kernel, kernel_class
from fp4sub.kernels.kernel import OwnKeys, spell
from fp4sub.tables.document import Entry
from fp4sub.tables.keys import own_keys
from fp4sub.tables.reach import Box, box_of, overlap, unclaimed
from fp4sub.tables.rows import Row, Span, Table

VERSION = 1
HEADINGS = "version", "keys", "require"
Layer = dict[str, Entry]


def table_in(root: Entry, target: Target, settings: Mapping[str, str]) -> Table:
    section = section_in(root, target)
    keys = own_keys(root, [KERNELS[name] for name in target.board.kernels[target.gpu.name]])
    parts = section.fields(target.gpu.name, ("defaults", "shapes"))
    defaults = parts["defaults"].fields("defaults") if "defaults" in parts else {}
    overrides = {key: Entry.typed(value, f"--set {key}") for key, value in settings.items()}
    if "shapes" not in parts:
        section.refuse("shapes is missing. Add `shapes: [{}]` to use the defaults everywhere.")

    rows: list[Row] = []
    boxes: list[Box] = []
    for entry in parts["shapes"].items("shapes"):
        own = entry.fields("a row")
        when = _when(own.pop("when"), target.board) if "when" in own else {}
        note_place = own.get("note", entry).place
        note = own.pop("note").scalar("note", str) if "note" in own else ""
        box = box_of(when, target.board)
        is_catch_all = not when and all(row.when for row in rows)  # needed, even if nothing is left
        if not is_catch_all and not unclaimed(box, boxes):
            first = next(row for row, other in zip(rows, boxes, strict=True) if overlap(box, other))
            entry.refuse(
                "this row can never match, because all of its shapes are taken above it, "
                f"starting at {first.place}. Move it above that row, or remove it."
            )
        config = _config([defaults, own, overrides], entry, target, keys)
        rows.append(Row(when, config, "" if overrides else note, entry.place, note_place))
        boxes.append(box)
    if not rows or rows[-1].when:
        parts["shapes"].refuse("no row takes the remaining shapes. End with one without `when`.")
    return Table(tuple(rows))


def section_in(root: Entry, target: Target) -> Entry:
    if target.gpu.name not in target.board.kernels:
        raise InputError(f"fp4sub has no {target.board.name} kernel for the {target.gpu.name}.")
    sections: Layer = {}
    for key, entry in root.fields("a table").items():
        spelled = key if key in HEADINGS else key.upper()
        if spelled not in (*HEADINGS, *target.board.kernels):
            entry.refuse(unknown("section", key, [*HEADINGS, *target.board.kernels]))
        if spelled in sections:
            entry.refuse(f"{key} is already given on line {sections[spelled].line}. Remove one.")
        sections[spelled] = entry
    if "version" not in sections:
        root.refuse(f"version is missing. Start the table with `version: {VERSION}`.")
    if (version := sections["version"].scalar("version", int)) != VERSION:
        sections["version"].refuse(f"this fp4sub reads version {VERSION}, not {version}.")
    if target.gpu.name not in sections:
        root.refuse(f"there is no section for the {target.gpu.name}. Add `{target.gpu.name}:`.")
    return sections[target.gpu.name]


def _when(entry: Entry, board: Board) -> dict[str, Span]:
    when = {}
    for key, value in entry.fields("when", list(board.dimensions)).items():
        if value.is_mapping:
            bounds = value.fields(key, ("min", "max"))
            span = Span(**{name: bound.scalar(name, int) for name, bound in bounds.items()})
        else:
            span = Span(value.scalar(key, int), value.scalar(key, int))
        if not (sizes := box_of({key: span}, board)[key]):
            rule = f"a positive multiple of {sizes.step}" if sizes.step > 1 else "at least 1"
            value.refuse(f"this row can never match: {key} is {rule}, and none is in its range.")
        when[key] = span
    return {key: when[key] for key in board.dimensions if when.get(key, Span()) != Span()}


def stack(layers: list[Layer], target: Target, keys: OwnKeys) -> tuple[type[Kernel], Layer]:
    """Later layers win, and one that chooses another kernel drops the keys beneath it.

    A mapping named after a kernel holds keys that wait until that kernel is chosen.
    """
    offered = target.board.kernels[target.gpu.name]
    kernel = kernel_class(offered[0], keys)
    entries: Layer = {}
    for layer in layers:
        if "kernel" in layer:
            name = layer["kernel"].scalar("kernel", str)
            if name not in offered:
                layer["kernel"].refuse(unknown("kernel", name, offered))
            if name != kernel.name:
                kernel, entries = kernel_class(name, keys), {}
        entries |= {key: entry for key, entry in layer.items() if key not in ("kernel", *offered)}
    for layer in reversed(layers):
        for name in offered:
            waiting = (
                layer[name].fields(name, kernel_class(name, keys).choices) if name in layer else {}
            )
            if name == kernel.name:
                entries = waiting | entries
    return kernel, entries


def _config(layers: list[Layer], row: Entry, target: Target, keys: OwnKeys) -> Kernel:
    kernel, entries = stack(layers, target, keys)
    kinds = {key: type(default) for key, default in kernel().settings.items()}
    values: dict[str, Any] = {}
    for key, entry in entries.items():
        if key not in kinds:
            entry.refuse(f"for the {kernel.name} kernel, {unknown('key', key, kinds)}")
        values[key] = entry.scalar(key, kinds[key])
    config = kernel(**values)

    if limit := config.first_broken_limit(target):
        blamed = entries.get(limit.key, row)
        context = "" if blamed.place == row.place else f" in the row at {row.place}"
        fit = config.nearest_fit(limit, target)
        remedy = f" The nearest that fits is {fit[0]}: {spell(fit[1])}." if fit else ""
        setting = f"{limit.key}: {spell(getattr(config, limit.key))}"
        blamed.refuse(f"{setting} cannot work{context}: {limit.reason}.{remedy}")
    return config
