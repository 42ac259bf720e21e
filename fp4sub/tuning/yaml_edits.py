"""Edits to the text of a YAML file, at the places that its parsed nodes point to."""

import json
import re
from typing import Any, NamedTuple

from fp4sub.tables.document import Entry

_GAP_AFTER = re.compile(r" *,\s*| *\n *")
_ALIAS_AFTER = re.compile(r" *: +(\*[\w-]+)")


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
    plain = re.fullmatch(r"\w[\w .()/+-]*[\w)]", value)
    return value if plain else json.dumps(value, ensure_ascii=not value.isprintable())


def insertion(text: str, sequence: Entry, index: int, entry: str) -> Edit:
    """Of a mapping with one `entry`, above the item at `index`."""
    node: Any = sequence.node
    start = node.value[index].start_mark.index
    if node.flow_style:
        return Edit(start, start, f"{{{entry}}}, ")
    # The comments right above an item stay with it.
    *_, item = re.finditer(r"^(?: *#.*\n)*( *)-(?!\S)", text[:start], re.MULTILINE)
    return Edit(item.start(), item.start(), f"{item[1]}- {entry}\n")


class WrittenMapping:
    """The keys that stand in a mapping itself, with `<<` as one of them."""

    def __init__(self, text: str, node: Any) -> None:
        self._text, self._node = text, node
        self._pairs = {key.value: (key, value) for key, value in node.value}
        self.keys: list[str] = list(self._pairs)

    def inner(self, key: str) -> "WrittenMapping | None":
        """The mapping under `key`, unless an anchor or an alias shares it."""
        if key not in self.keys or self._text[self._value_span(key)[0]] in "&*":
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
        if key != self.keys[-1] and (gap := _GAP_AFTER.match(self._text, stop)):
            stop = gap.end()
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
        anchor = re.match(r"&([\w-]+)", value := self._text[start:stop])
        alias = anchor and re.compile(rf"\*{anchor[1]}(?![\w-])").search(self._text, stop)
        return [Edit(*alias.span(), value)] if alias else []

    def _value_span(self, key: str) -> tuple[int, int]:
        """Where the value is written, which for an alias is not where its node is."""
        key_node, node = self._pairs[key]
        if alias := _ALIAS_AFTER.match(self._text, key_node.end_mark.index):
            return alias.span(1)
        if node.start_mark.index == node.end_mark.index:  # empty, and its node is at the next key
            behind_colon = self._text.index(":", key_node.end_mark.index) + 1
            return behind_colon, behind_colon
        if node.id == "mapping" and not node.flow_style:  # its node runs on to the next key
            block = WrittenMapping(self._text, node)
            return node.start_mark.index, block._value_span(block.keys[-1])[1]
        return node.start_mark.index, len(self._text[: node.end_mark.index].rstrip())
