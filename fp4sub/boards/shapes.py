"""Problem sizes, and the notation in which the service prints them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fp4sub.errors import InputError, unknown

FIELDS = ("m", "n", "k", "l", "g", "seed")
_VALUE = re.compile(r"\d{1,18}|[\[(]\s*\d{1,18}(\s*,\s*\d{1,18})*\s*,?\s*[\])]")


class Group(NamedTuple):
    """One product of an [m, k] by an [n, k] matrix, in logical elements."""

    m: int
    n: int
    k: int


class Shape(NamedTuple):
    """The sizes of one call: its groups, each repeated over `l` batches."""

    groups: tuple[Group, ...]
    l: int = 1

    @property
    def extents(self) -> dict[str, int]:
        """What a table row's `when` is matched against."""
        m, n, k = map(max, zip(*self.groups, strict=True))
        return {"m": m, "n": n, "k": k, "l": self.l, "g": len(self.groups)}


def single(m: int, n: int, k: int, l: int = 1) -> Shape:
    return Shape((Group(m, n, k),), l)


def grouped(m: Sequence[int], n: Sequence[int] | int, k: Sequence[int] | int) -> Shape:
    """A shape with one group per entry of `m`. A plain `n` or `k` serves every group."""
    ns, ks = ([size] * len(m) if isinstance(size, int) else size for size in (n, k))
    return Shape(tuple(Group(*sizes) for sizes in zip(m, ns, ks, strict=True)))


def parse_fields(spec: str) -> dict[str, list[int]]:
    """Read `m: [80, 176]; n: 4096; ...` into lists of numbers, whatever the key order."""
    fields: dict[str, list[int]] = {}
    for part in filter(str.strip, spec.split(";")):
        key, _, value = (text.strip() for text in part.lower().partition(":"))
        if not _VALUE.fullmatch(value):
            raise InputError(
                f"cannot read {part.strip()!r} in the shape {spec!r}. "
                "Write it like 'm: 256; n: 4096; k: 7168' or 'm: [80, 176]; n: 4096; k: 7168'."
            )
        if key not in FIELDS:
            raise InputError(f"in the shape {spec!r}: {unknown('key', key, FIELDS)}")
        if key in fields:
            raise InputError(f"the shape {spec!r} gives {key} twice. Remove one.")
        fields[key] = [int(number) for number in re.findall(r"\d+", value)]
    return fields
