"""From the lines of a compiled source to those of the submission that holds it in strings."""

import ast
import io
import tokenize
import warnings
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property
from itertools import accumulate

_MARK = "\ue000"  # of private use, so no source has it


class LineMap:
    """Exact for a line that is part of a string literal. Any other is found by likeness."""

    def __init__(self, source: str, submission: str) -> None:
        self.lines = source.split("\n")
        self._source = source
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self._submission = io.StringIO(submission.removeprefix("\ufeff"), newline=None).read()

    def line(self, number: int) -> int | None:
        if not 1 <= number <= len(self.lines):
            return None
        return self._in_literal(number - 1) or self._by_likeness(number - 1)

    def _in_literal(self, index: int) -> int | None:
        """By the longest literal whose whole value stands in the source around this line."""
        line = self.lines[index]
        start = self._starts[index] + len(line) - len(line.lstrip())
        end = start + len(line.strip())
        for value, node in self._literals:
            found = self._source.find(value, max(end - len(value), 0), start + len(value))
            if found >= 0:
                segment = ast.get_source_segment(self._submission, node) or ""
                for row, length in _rows(segment):
                    if (found := found + length) > start:
                        return node.lineno + row
        return None

    def _by_likeness(self, index: int) -> int | None:
        """The likest line in the place that a diff gives it, or else near there, or anywhere."""
        matcher, held = self._matcher
        _, start, _, first, last = next(each for each in matcher.get_opcodes() if index < each[2])
        place = first + index - start
        for low, high in (place, place + 1), (first, last), (0, len(held)):
            if close := get_close_matches(self.lines[index].strip(), held[low:high], n=1):
                return held.index(close[0], low) + 1
        return None

    @cached_property
    def _literals(self) -> list[tuple[str, ast.Constant]]:
        """The longest first. The pieces of an f-string are none."""
        with warnings.catch_warnings(action="ignore"):
            nodes: list[ast.AST] = [ast.parse(self._submission)]
        literals = []
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                literals.append((node.value, node))
            elif not isinstance(node, ast.JoinedStr):
                nodes += ast.iter_child_nodes(node)
        return sorted(literals, key=lambda literal: -len(literal[0]))

    @cached_property
    def _matcher(self) -> tuple[SequenceMatcher[str], list[str]]:
        held = [line.strip() for line in self._submission.split("\n")]
        return SequenceMatcher(a=[line.strip() for line in self.lines], b=held), held


def _rows(literal: str) -> Iterator[tuple[int, int]]:
    """Each row of a literal's text, counted from 0, and how much of the value it gives."""
    for token in tokenize.generate_tokens(io.StringIO(f"({literal})").readline):
        if token.type == tokenize.STRING:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(token.string.replace("\n", f"\n{_MARK}"))
            yield from enumerate(map(len, value.split(_MARK)), token.start[0] - 1)
