"""YAML values that remember where they were written, so that every error has a file and line."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn, TypeVar

import msgspec
from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from fp4sub.errors import InputError, unknown

MAX_CHARACTERS = 65_536
MAX_DEPTH = 16
_MERGE = "tag:yaml.org,2002:merge"

T = TypeVar("T")


class Entry(NamedTuple):
    """A value as written. Aliases stay shared, so reading costs no more than the text's length."""

    node: Node
    file: str
    line: int = 0  # 0 for a value from the command line

    @classmethod
    def typed(cls, text: str, origin: str) -> "Entry":
        """A value that was typed somewhere other than in a file."""
        return cls(ScalarNode("tag:yaml.org,2002:str", text), origin)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, MappingNode)

    def refuse(self, message: str) -> NoReturn:
        raise InputError(f"{self.place}: {message}")

    def scalar(self, name: str, kind: type[T]) -> T:
        """The value as a `kind`, quoted or not."""
        wanted = {int: "a whole number", bool: "true or false"}.get(kind, "text")
        if not isinstance(self.node, ScalarNode):
            self.refuse(f"{name} must be {wanted}, not a list or a mapping.")
        try:
            return msgspec.convert(self.node.value.strip(), kind, strict=False)
        except msgspec.ValidationError:
            self.refuse(f"{name} must be {wanted}, not {self.node.value!r}.")

    def items(self, name: str) -> list["Entry"]:
        if not isinstance(self.node, SequenceNode):
            self.refuse(f"{name} must be a list, with a dash before each item.")
        return [Entry(node, self.file, node.start_mark.line + 1) for node in self.node.value]

    def fields(self, name: str, keys: Collection[str] | None = None) -> dict[str, "Entry"]:
        """The mapping's entries, `<<` merges included. If given, `keys` are the only ones known."""
        found: dict[str, Entry] = {}
        pending, seen = [self], set()
        while pending:
            mapping = pending.pop()
            if id(mapping.node) not in seen:
                seen.add(id(mapping.node))
                own, merged = mapping._own_fields(name)
                found = own | found
                pending += reversed(merged)
        for key, entry in found.items():
            if keys is not None and key not in keys:
                entry.refuse(unknown("key", key, keys))
        return found

    def _own_fields(self, name: str) -> tuple[dict[str, "Entry"], list["Entry"]]:
        if not self.is_mapping:
            self.refuse(f"{name} must be a mapping, such as {{key: value}}.")
        own: dict[str, Entry] = {}
        merged: list[Entry] = []
        for key_node, node in self.node.value:
            entry = Entry(node, self.file, key_node.start_mark.line + 1)
            key = entry._replace(node=key_node).scalar("a key", str)
            if key_node.tag == _MERGE:
                merged += [entry] if entry.is_mapping else entry.items("<<")
            elif key in own:
                entry.refuse(f"{key} is already given on line {own[key].line}. Remove one.")
            else:
                own[key] = entry
        return own, merged


@lru_cache(maxsize=8)  # a table serves several runners
def parse(text: str, file: str) -> Entry:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{file} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    yaml: Any = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    yaml.composer.warn_double_anchors = False  # YAML lets a later anchor take the name over
    try:
        root = yaml.compose(text)
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{file}:{line}: remove the control character here.") from error
    except MarkedYAMLError as error:
        raise InputError(f"{file}:{error.problem_mark.line + 1}: {_problem(error)}.") from error
    if root is None:
        raise InputError(f"{file} is empty. Delete it to use the packaged table.")
    return Entry(root, file, root.start_mark.line + 1)


def _problem(error: MarkedYAMLError) -> str:
    if isinstance(error, MaxDepthExceededError):
        return f"the nesting is deeper than the limit of {MAX_DEPTH} levels"
    if repr("\t") in error.problem:
        return "YAML does not take a tab here. Use spaces"
    if error.problem.startswith("mapping values"):
        return "a key cannot start here. Check the indentation, and quote any text with a colon"
    return str(error.problem)
