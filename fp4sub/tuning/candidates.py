"""Render each configuration under test as a submission of its own."""

import functools
import hashlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fp4sub.boards import Shape, Target
from fp4sub.kernels import Kernel
from fp4sub.render import render_table
from fp4sub.sources import Sources
from fp4sub.tables import Row, Table


class Candidate(NamedTuple):
    config: Kernel
    path: Path  # named after the digest of its text
    generic: bool  # whether the same file serves every shape

    @property
    def source(self) -> str:
        return self.path.stem


class Candidates:
    def __init__(self, sources: Sources, folder: Path) -> None:
        self._sources, self._folder = Sources(sources.folder), folder
        # Each file is read once, so that an edit during a search does not favour later candidates.
        self._sources.read = functools.cache(sources.read)  # type: ignore[method-assign]
        self._rendered: dict[tuple[str, Kernel, tuple[Shape, ...]], Candidate] = {}

    def get(self, target: Target, config: Kernel, shapes: tuple[Shape, ...]) -> Candidate:
        for key in (str(target), config, ()), (str(target), config, shapes):
            if key in self._rendered:
                return self._rendered[key]
        # Some templates compile a kernel for each shape that the board lists.
        narrowed = Target(replace(target.board, ranked=shapes, tests=()), target.runner)
        table = Table((Row({}, config, "", ""),))
        text, for_all = (render_table(each, table, self._sources) for each in (narrowed, target))
        path = self._folder / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.py"
        if not path.exists():
            path.write_bytes(text.encode())
        candidate = Candidate(config, path, generic=text == for_all)
        self._rendered[str(target), config, () if candidate.generic else shapes] = candidate
        return candidate
