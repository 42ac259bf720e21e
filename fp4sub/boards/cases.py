"""A board's cases: named values, as the service prints them."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from fp4sub.errors import InputError


class Case(Protocol):
    @property
    def extents(self) -> Mapping[str, int]:
        """What a table row's `when` is matched against."""


class Fields(NamedTuple):
    """Any board's case. Keys are sorted, since the order in which they are printed varies."""

    values: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, spec: str) -> "Fields":
        values: dict[str, str] = {}
        for part in filter(str.strip, spec.split(";")):
            key, _, value = (text.strip() for text in part.partition(":"))
            if not key.isidentifier() or not value:
                raise InputError(
                    f"cannot read {part.strip()!r} in the case {spec!r} as key: value."
                )
            if key in values:
                raise InputError(f"the case {spec!r} gives {key} twice. Remove one.")
            values[key] = re.sub(r"\s+", "", value).replace(",", ", ")
        if not values:
            raise InputError("a case needs at least one key: value.")
        return cls(tuple(sorted(values.items())))

    @property
    def extents(self) -> dict[str, int]:
        return {key: int(value) for key, value in self.values if value.isdecimal()}

    def without(self, key: str) -> "Fields":
        """Unless that would leave nothing."""
        return Fields(tuple(pair for pair in self.values if pair[0] != key) or self.values)

    def __str__(self) -> str:
        return "; ".join(f"{key}: {value}" for key, value in self.values)
