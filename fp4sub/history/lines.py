"""Which lines of two files differ, in time proportional to their length."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal, NamedTuple

CONTEXT = 3
MAX_PAIRS = 40_000  # difflib is quadratic at best, so it gets only gaps this small
MAX_DEPTH = 4
MAX_WORDS = 200  # in a line whose changed words are looked for

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # unlike `splitlines`, it ends one only where `patch` does
_WORD = re.compile(r"\w+|\s+|.")

Span = tuple[int, int]


class Change(NamedTuple):
    """The lines `old` give way to the lines `new`. Either may be empty."""

    old: range
    new: range


class Line(NamedTuple):
    sign: Literal[" ", "-", "+"]
    row: int  # from 0: in the old file if the line is removed, else in the new one
    text: str


class Hunk(NamedTuple):
    old: range
    new: range
    lines: list[Line]


def find_hunks(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    groups: list[list[Change]] = []
    for change in _changes(old, new, range(len(old)), range(len(new)), MAX_DEPTH):
        # One unchanged line takes no more room than the fold that would hide it.
        if groups and change.old.start - groups[-1][-1].old.stop <= 2 * CONTEXT + 1:
            groups[-1].append(change)
        else:
            groups.append([change])

    hunks = []
    for group in groups:
        first, last = group[0], group[-1]
        before, after = min(CONTEXT, first.old.start), min(CONTEXT, len(old) - last.old.stop)
        lines: list[Line] = []
        reached = first.new.start - before
        for change in group:
            lines += (Line(" ", i, new[i]) for i in range(reached, change.new.start))
            lines += (Line("-", i, old[i]) for i in change.old)
            lines += (Line("+", i, new[i]) for i in change.new)
            reached = change.new.stop
        lines += (Line(" ", i, new[i]) for i in range(reached, reached + after))
        olds = range(first.old.start - before, last.old.stop + after)
        hunks.append(Hunk(olds, range(first.new.start - before, reached + after), lines))
    return hunks


def unified(old: bytes, new: bytes, old_name: str, new_name: str) -> bytes:
    """A patch that turns `old` into `new`, byte for byte."""
    hunks = find_hunks(*(_LINE.findall(side.decode("latin-1")) for side in (old, new)))
    if not hunks:
        return b""
    patch = [f"--- {_quote(old_name)}\n+++ {_quote(new_name)}\n"]
    for hunk in hunks:
        spans = (f"{span.start + bool(span)},{len(span)}" for span in (hunk.old, hunk.new))
        patch.append("@@ -{} +{} @@\n".format(*spans))
        for sign, _, text in hunk.lines:
            patch += sign, text, "" if text.endswith("\n") else "\n\\ No newline at end of file\n"
    return "".join(patch).encode("latin-1")


def changed_words(old: str, new: str) -> tuple[list[Span], list[Span]] | None:
    """Where two versions of a line differ, or None if they have too little in common."""
    words = _WORD.findall(old), _WORD.findall(new)
    if max(map(len, words)) > MAX_WORDS:
        return None
    spans: tuple[list[Span], list[Span]] = [], []
    for tag, *bounds in SequenceMatcher(None, *words, autojunk=False).get_opcodes():
        for side, (start, stop) in enumerate((bounds[:2], bounds[2:])):
            if tag != "equal" and start < stop:
                offset = sum(map(len, words[side][:start]))
                spans[side].append((offset, offset + sum(map(len, words[side][start:stop]))))
    changed = sum(stop - start for side in spans for start, stop in side)
    return spans if changed < 0.6 * (len(old.strip()) + len(new.strip())) else None


def _quote(name: str) -> str:
    """As a C string, unless it is plain."""
    if re.fullmatch(r"[\w./+-]+", name, re.ASCII):
        return name
    as_bytes = name.encode(errors="surrogateescape").decode("latin-1")
    return '"' + re.sub(r'[^ -~]|["\\]', lambda byte: f"\\{ord(byte[0]):03o}", as_bytes) + '"'


def _changes(
    old: Sequence[str], new: Sequence[str], olds: range, news: range, depth: int
) -> Iterator[Change]:
    """Patience diff: match the lines that cannot be mistaken, then the gaps between them."""
    top, old_end, new_top, new_end = olds.start, olds.stop, news.start, news.stop
    while top < old_end and new_top < new_end and old[top] == new[new_top]:
        top, new_top = top + 1, new_top + 1
    while top < old_end and new_top < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    olds, news = range(top, old_end), range(new_top, new_end)
    left, right = old[top:old_end], new[new_top:new_end]

    if left and right and len(left) * len(right) <= MAX_PAIRS:
        for tag, a, b, c, d in SequenceMatcher(None, left, right).get_opcodes():
            if tag != "equal":
                yield Change(olds[a:b], news[c:d])
    elif left and right and depth and (anchors := _anchors(left, right)):
        for (a, c), (b, d) in pairwise([(-1, -1), *anchors, (len(left), len(right))]):
            if b > a + 1 or d > c + 1:
                yield from _changes(old, new, olds[a + 1 : b], news[c + 1 : d], depth - 1)
    elif left or right:
        yield Change(olds, news)


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest chain of the rarest lines that both sides have equally often."""
    old_counts, new_counts = Counter(old), Counter(new)
    balanced = {line: count for line, count in old_counts.items() if new_counts[line] == count}
    rarest = min(balanced.values(), default=0)
    places: dict[str, list[int]] = defaultdict(list)
    for index in reversed(range(len(new))):
        if balanced.get(new[index]) == rarest:
            places[new[index]].append(index)
    pairs = [(index, places[line].pop()) for index, line in enumerate(old) if line in places]

    ends: list[int] = []  # of the chains of each length, the one that ends earliest in `new`
    lengths = []
    for _, index in pairs:
        lengths.append(length := bisect_left(ends, index))
        ends[length : length + 1] = [index]
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]
