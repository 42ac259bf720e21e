"""The tiles that a row's schedule assigns, from the templates' own C++ built for this CPU."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fp4sub.boards import Target
from fp4sub.boards.shapes import Group
from fp4sub.errors import InputError
from fp4sub.extensions.compilers import OUTPUT_FILE, CompilerError, compile_file, gxx
from fp4sub.kernels.tiled import TiledGemm
from fp4sub.render import Renderer
from fp4sub.sources import Sources
from fp4sub.tables import Row, Table


class Tile(NamedTuple):
    """The `Tile` of `schedule.cuh`, and who computes it."""

    worker: int
    slice: int
    group: int
    token: int
    tokens: int
    padded_tokens: int
    weight: int
    step: int
    steps: int


class Launch(NamedTuple):
    groups: list[Group]
    tiles: list[Tile]


def launches(
    config: TiledGemm,
    target: Target,
    groups: Sequence[Group],
    workers: int,
    sources: Sources,
    banded: bool = False,
) -> list[Launch]:
    """One launch for at most `workers` workers, or one for each band. No group may be empty."""
    numbers = [int(banded), workers, *(size for group in groups for size in group)]
    command = [str(_program(config, target, sources)), *map(str, numbers)]
    printed = subprocess.run(command, capture_output=True, text=True)
    if printed.returncode:
        raise InputError(f"the templates' schedule crashed, with status {printed.returncode}.")
    found = []
    for text in printed.stdout.split("launch\n")[1:]:
        lines = [list(map(int, line.split())) for line in text.splitlines()]
        sizes, tiles = lines[: len(groups)], lines[len(groups) :]
        found.append(Launch(list(map(Group._make, sizes)), list(map(Tile._make, tiles))))
    return found


def _program(config: TiledGemm, target: Target, sources: Sources) -> Path:
    renderer = Renderer(target, Table((Row({}, config, "", ""),)), sources)
    source = renderer.render("kernels/print_schedule.cpp.j2")
    try:
        return compile_file("schedule.cpp", source, [gxx(), "-std=c++17"]) / OUTPUT_FILE
    except CompilerError as error:
        raise InputError(f"the templates' schedule does not compile:\n{error.log}") from None
