"""Edits to the text of a YAML file, at the places that its parsed nodes point to.

A round trip through ruamel would drop comments in a flow mapping or beside a removed key, move
those that stand above a row, and indent the whole file anew.
"""

import io
import sys
from typing import Any, NamedTuple

from ruamel.yaml import YAML, AliasEvent

from fp4sub.tables.document import Entry


class Edit(NamedTuple):
    start: int
    stop: int
    text: str


def edited(text: str, edits: list[Edit]) -> str:
    """Those at the same place come out in the order given."""
    for start, stop, new in sorted(edits, key=lambda edit: edit.start)[::-1]:
        text = text[:start] + new + text[stop:]
    return text


def scalar(value: str) -> str:
    """Text as YAML, quoted unless it is safe without."""
    yaml, written = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = True, sys.maxsize
    yaml.dump([value], written)
    return written.getvalue().removeprefix("[").removesuffix("]\n")


def insertion(text: str, sequence: Entry, index: int, entry: str) -> Edit:
    """Of a mapping with one `entry`, above the item at `index`."""
    node: Any = sequence.node
    if node.flow_style:
        start = node.value[index].start_mark.index
        return Edit(start, start, f"{{{entry}}}, ")
    lines = text.split("\n")
    below = range(node.start_mark.line, len(lines))
    dashes = [number for number in below if lines[number].lstrip().startswith("-")]
    dash = lines[dashes[0]].partition("-")[0] + "-"  # indented as the sequence's own are
    line = [number for number in dashes if lines[number].startswith(dash)][index]
    while lines[line - 1].lstrip().startswith("#"):  # the comments right above an item stay with it
        line -= 1
    start = sum(len(above) + 1 for above in lines[:line])
    return Edit(start, start, f"{dash} {entry}\n")


class WrittenMapping:
    """The keys that stand in a mapping itself, with `<<` as one of them."""

    def __init__(self, text: str, node: Any) -> None:
        self._text, self._node = text, node
        self._pairs = {key.value: (key, value) for key, value in node.value}
        self.keys: list[str] = list(self._pairs)

    def inner(self, key: str) -> "WrittenMapping | None":
        """The mapping under `key`, unless an anchor or an alias shares it."""
        if key not in self.keys or self._pairs[key][1].anchor:
            return None
        return WrittenMapping(self._text, self._pairs[key][1])

    def assignments(self, values: dict[str, str], after: int | None = None) -> list[Edit]:
        """New keys follow the first `after` keys, or else all of them."""
        edits: list[Edit] = []
        for key in values.keys() & self.keys:
            start, stop = self._value_span(key)
            space = " " if start == stop else ""
            edits += Edit(start, stop, space + values[key]), *self._handover(key)
        added = [f"{key}: {value}" for key, value in values.items() if key not in self.keys]
        return [*edits, self._addition(added, self.keys[:after])]

    def removal(self, key: str) -> list[Edit]:
        """One separator goes with it, unless a comment shares its line."""
        start, stop = self._pairs[key][0].start_mark.index, self._value_span(key)[1]
        later = (k.start_mark.index for k, _ in self._pairs.values() if k.start_mark.index > start)
        if (following := next(later, None)) and "#" not in self._text[stop:following]:
            stop = following
        elif not self._text[stop:].lstrip(" ").startswith("#"):
            start = len(self._text[:start].rstrip().removesuffix(","))
        return [Edit(start, stop, ""), *self._handover(key)]

    def _addition(self, entries: list[str], earlier: list[str]) -> Edit:
        if not self.keys:
            end = self._node.end_mark.index - len("}")
            return Edit(end, end, ", ".join(entries))
        first = self._pairs[self.keys[0]][0].start_mark
        gap = ", " if self._node.flow_style else "\n" + " " * first.column
        if not earlier:
            return Edit(first.index, first.index, "".join(entry + gap for entry in entries))
        end = self._value_span(earlier[-1])[1]
        if not self._node.flow_style:
            end += len(self._text[end:].partition("\n")[0])  # past any comment
        return Edit(end, end, "".join(gap + entry for entry in entries))

    def _handover(self, key: str) -> list[Edit]:
        """When a value goes, its anchor moves to its first use."""
        start, stop = self._value_span(key)
        if not self._text.startswith("&", start):
            return []
        uses = (
            Edit(event.start_mark.index, event.end_mark.index, self._text[start:stop])
            for event in YAML(typ="safe", pure=True).parse(self._text)
            if isinstance(event, AliasEvent) and event.anchor == self._pairs[key][1].anchor
        )
        return [use for use in uses if use.start >= stop][:1]

    def _value_span(self, key: str) -> tuple[int, int]:
        """Where the value is written, which for an alias is not where its node is."""
        key_node, node = self._pairs[key]
        if node.start_mark.index < key_node.start_mark.index:
            star = self._text.index("*", key_node.end_mark.index)
            return star, star + len(f"*{node.anchor}")
        if node.start_mark.index == node.end_mark.index:  # empty, and its node is at the next key
            behind_colon = self._text.index(":", key_node.end_mark.index) + 1
            return behind_colon, behind_colon
        if node.id == "mapping" and not node.flow_style:  # its node runs on to the next key
            block = WrittenMapping(self._text, node)
            return node.start_mark.index, block._value_span(block.keys[-1])[1]
        return node.start_mark.index, len(self._text[: node.end_mark.index].rstrip())
