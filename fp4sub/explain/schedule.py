"""The tiles that a row's schedule deals out, from the templates' own C++ built for this CPU."""

import hashlib
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fp4sub.boards import Target
from fp4sub.boards.shapes import Group
from fp4sub.errors import InputError, MissingError
from fp4sub.kernels.kernel import spell
from fp4sub.kernels.tiled import TiledGemm
from fp4sub.sources import Sources
from fp4sub.toolchain import cache_dir

_PARTS = ("arithmetic.cuh", "schedule.cuh", "cut_tokens.cuh", "cut_k.cuh", "tiling.cuh")
_MAIN = Path(__file__).with_name("print_schedule.cpp")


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


def deal(
    config: TiledGemm, target: Target, groups: Sequence[Group], workers: int, sources: Sources
) -> list[Tile]:
    """One launch's tiles, for at most `workers` workers. No group may be empty."""
    sizes = [str(size) for group in groups for size in group]
    command = [str(_program(config, target, sources)), str(workers), *sizes]
    printed = subprocess.run(command, capture_output=True, text=True)
    if printed.returncode:
        raise InputError(f"the templates' schedule crashed, with status {printed.returncode}.")
    return [Tile(*map(int, line.split())) for line in printed.stdout.splitlines()]


def _program(config: TiledGemm, target: Target, sources: Sources) -> Path:
    settings = {"products": target.board.products, **config.settings}
    constants = (
        f"static constexpr auto {key} = {spell(value)};"
        for key, value in settings.items()
        if not isinstance(value, str)
    )
    parts = (sources.read(f"templates/{name}") for name in config.sources if name.endswith(_PARTS))
    headers = "\n".join([*parts, "struct Row {", *constants, "};"])
    digest = hashlib.sha256(headers.encode() + _MAIN.read_bytes()).hexdigest()[:16]
    program = cache_dir() / f"schedule-{digest}"
    if not program.exists():
        _build(headers, program)
    return program


def _build(headers: str, program: Path) -> None:
    if not shutil.which("c++"):
        raise MissingError(
            "explain needs a C++ compiler, and `c++` is not on PATH. "
            "Install one, on Debian or Ubuntu with: apt-get install g++"
        )
    with TemporaryDirectory(dir=program.parent) as folder:
        Path(folder, "row.h").write_text(headers, encoding="utf-8")
        command = ["c++", "-std=c++17", "-I.", str(_MAIN), "-o", "program"]
        built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if built.returncode:
            raise InputError(f"the templates' schedule does not compile:\n{built.stderr}")
        Path(folder, "program").replace(program)
