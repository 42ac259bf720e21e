"""What every kernel has: parameters, the values they may take, and limits on their combination."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

from fp4sub.boards import Board, Shape, Target
from fp4sub.boards.project import OWN_KERNEL

Value = bool | int | str


class Limit(NamedTuple):
    """A limit that a configuration breaks, and the key most to blame."""

    key: str
    reason: str


class Space(NamedTuple):
    """For each key, the values that the tuner should try on one shape."""

    tiling: Mapping[str, Sequence[Value]]  # first, in every combination
    details: Mapping[str, Sequence[Value]]  # then one key at a time, in the order listed


class OwnKeys(NamedTuple):
    """What a table adds to its kernels."""

    choices: tuple[tuple[str, tuple[Value, ...]], ...] = ()  # each key's values, the default first
    require: tuple[str, ...] = ()  # Jinja expressions


class CppType(NamedTuple):
    name: str  # as namespace fp4 sees it, with `<K>` if it is a template over the row
    headers: tuple[str, ...]  # under templates/kernels/


def cpp(name: str, *headers: str) -> CppType:
    return CppType(name, headers)


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """A subclass is a kernel and its fields are the table's keys; an instance configures it."""

    name: ClassVar[str]
    choices: ClassVar[Mapping[str, Sequence[Value]]]  # every key's legal values, taken alone
    own_keys: ClassVar[OwnKeys] = OwnKeys()

    @property
    def settings(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def launcher(self) -> CppType | None:
        """The class template that takes a row and launches it. A Triton kernel has none."""
        return None

    @property
    def uses_workspace(self) -> bool:
        return False

    def policies(self, target: Target) -> dict[str, CppType]:
        """The types that the row names besides its keys. A file includes only their headers."""
        return {}

    def shared_bytes(self, board: Board) -> int:
        """`sizeof(Shared<K>)` by formula, as a quick check before any build."""
        return 0

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        """The limits that legal values break together."""
        return iter(())

    def first_broken_limit(self, target: Target) -> Limit | None:
        for key, choices in self.choices.items():
            if getattr(self, key) not in choices:
                return Limit(key, f"it must be {_describe(choices)}")
        return next(self.broken_limits(target), None)

    def nearest_fit(self, limit: Limit, target: Target) -> tuple[str, Value] | None:
        """The smallest change of one key that lifts `limit`; one that mends the row if any does."""
        partial_fit = None
        for key in sorted(self.choices, key=lambda key: key != limit.key):
            for value in _nearest_first(self.choices[key], getattr(self, key)):
                left = replace(self, **{key: value}).first_broken_limit(target)
                if left is None:
                    return key, value
                if partial_fit is None and key == limit.key and left.key != key:
                    partial_fit = key, value
        return partial_fit

    def space(self, target: Target, shape: Shape) -> Space:
        """What is worth trying around this configuration. By default, each key's next values."""
        keys = self.choices.items()
        return Space({}, {key: _nearest_first(to, getattr(self, key))[:3] for key, to in keys})

    def estimate(self, target: Target, shape: Shape) -> float:
        """A rough cost in any unit. The tuner tries the cheapest tilings early."""
        return 0

    def adjusted(self, changes: Mapping[str, Value], target: Target) -> Self | None:
        """With `changes`, and any other key that a limit then blames moved to its nearest fit."""
        config, fixed = replace(self, **changes), set(changes)
        while limit := config.first_broken_limit(target):
            if limit.key in fixed:
                return None
            fixed.add(limit.key)
            for value in _nearest_first(self.choices[limit.key], getattr(config, limit.key)):
                moved = replace(config, **{limit.key: value})
                if (left := moved.first_broken_limit(target)) is None or left.key != limit.key:
                    config = moved
                    break
        return config


class Own(Kernel):
    """A user's kernel, of which fp4sub knows only the keys that its table declares."""

    name: ClassVar[str] = OWN_KERNEL
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {}


def spell(value: object) -> str:
    """A value as YAML writes it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _nearest_first(choices: Sequence[Value], current: object) -> list[Value]:
    def distance(value: Value) -> int:
        return abs(value - current) if isinstance(value, int) and isinstance(current, int) else 0

    return sorted(choices, key=distance)


def _describe(choices: Sequence[Value]) -> str:
    if isinstance(choices, range):
        steps = f" in steps of {choices.step}" if choices.step > 1 else ""
        return f"from {choices[0]} to {choices[-1]}{steps}"
    return "one of " + ", ".join(map(spell, choices))
