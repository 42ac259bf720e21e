"""What CTAs do, and how that falls on the SMs."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from fp4sub.errors import InputError

MAX_TILES = 1_000_000


class Work(NamedTuple):
    bytes_loaded: int = 0  # from global memory, counted where they land; zero fill is free
    mma_flops: int = 0  # padding included
    tiles: int = 0

    def plus(self, other: "Work") -> "Work":
        return Work(*map(sum, zip(self, other, strict=True)))


class Footprint(NamedTuple):
    """Of one call."""

    launches: list[list[Work]]  # each CTA's, in launch order
    persistent: bool = False
    cluster_size: int = 1
    tensor_columns: int | None = None


def assign_to_sms(ctas: Iterable[Work], sms: int) -> list[Work]:
    """Each CTA in turn goes to the SM that has loaded the least so far."""
    loads = [(0, sm, Work()) for sm in range(sms)]
    for cta in ctas:
        _, sm, work = loads[0]
        work = work.plus(cta)
        heapq.heapreplace(loads, (work.bytes_loaded, sm, work))
    return [work for _, _, work in loads]


def in_range(first: int, count: int, size: int) -> int:
    """How many of `count` items from `first` lie below `size`."""
    return max(0, min(count, size - first))


def refuse_too_many(tiles: float) -> None:
    if tiles > MAX_TILES:
        raise InputError(
            f"the shape makes {tiles:,.0f} tiles, and explain counts at most {MAX_TILES:,}."
        )


def even_pass(size: float, ctas: int) -> list[Work]:
    """Reading `size` bytes, taken as spread evenly."""
    each, rest = divmod(round(size), ctas)
    return [Work(each + (cta < rest)) for cta in range(ctas)]
