"""Headers that will not be on the runner, which is sent the one file and nothing beside it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fp4sub.cache import headers_read
from fp4sub.extensions.call import Extension, without_comments
from fp4sub.extensions.compilers import INCLUDE_VARIABLES, torch_includes
from fp4sub.extensions.diagnostics import RUNNER_HEADER

INLINE_IT = "Put its text in the source. If the file itself writes it, pass --import."

_INCLUDE = re.compile(r'[ \t]*#[ \t]*include[ \t]*[<"]([^>"]+)')
_INSTALLED = re.compile(r"/usr/include/|/usr/local/cuda|/opt/rocm|.*/nvidia/cu\d+/")


def local_headers(
    extension: Extension, source: str, flags: Sequence[str], folder: Path, imported_at: float
) -> Iterator[tuple[int, str]]:
    """Each line of `source` whose header the build in `folder` found among the user's own files.

    One that is newer than `imported_at` was written by the submission, as it will be on the runner.
    """
    searched = [*extension.include_paths, *re.findall(r"(?<!\S)-I ?(\S+)", " ".join(flags))]
    for variable in INCLUDE_VARIABLES:
        searched += os.environ.get(variable, "").split(os.pathsep)
    read = headers_read(folder)
    for number, line in enumerate(without_comments(source).split("\n"), 1):
        if (include := _INCLUDE.match(line)) and not RUNNER_HEADER.fullmatch(include[1]):
            found = read.intersection(Path(folder, place, include[1]) for place in searched)
            if any(_is_local(path) and path.stat().st_mtime < imported_at for path in found):
                yield number, include[1]


def _is_local(header: Path) -> bool:
    return not _INSTALLED.match(str(header)) and not any(
        map(header.is_relative_to, torch_includes())
    )
