"""From a command's arguments to the submissions that it works on."""

import hashlib
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fp4sub.boards import BOARDS, Target, find_board, find_targets
from fp4sub.boards.gpus import GPUS, H100, gpu_name
from fp4sub.checks.directives import read_header
from fp4sub.cli.output import notice
from fp4sub.errors import InputError
from fp4sub.files import read_at_most, write_atomically
from fp4sub.history.store import History
from fp4sub.sources import Sources, read_text

if TYPE_CHECKING:
    from fp4sub.render import Submission

MAX_INPUT_BYTES = 2_000_000  # of a file to compare or record; the server takes half as much
MAX_TEMPLATES_NAMED = 3


def default_target(name: str, gpu: str | None) -> Target:
    """`--gpu`, or else the local GPU if the board runs on it, or else the board's first runner."""
    first = find_targets(name)[0]
    if gpu:
        return first.board.target(gpu)
    from fp4sub.toolchain import local_gpu

    local = local_gpu()
    if local and local != first.gpu and local.name in first.board.kernels:
        return first.board.target(local.name)
    return first


def every_target(gpu: str | None = None) -> list[Target]:
    """What `--all` means: each runner that has a kernel, or those of `gpu`'s architecture."""
    targets = [t for board in BOARDS for t in (*board.targets, board.target(H100.name))]
    targets = [target for target in targets if target.gpu.name in target.board.kernels]
    return [target for target in targets if not gpu or target.gpu == GPUS[gpu_name(gpu)]]


def render_here(targets: list[Target], settings: list[str] | None) -> list["Submission"]:
    """Render from the current folder's sources, and say which replace packaged ones."""
    from fp4sub.render import render
    from fp4sub.tables import parse_settings

    sources = Sources()
    submissions = [render(target, sources, parse_settings(settings or [])) for target in targets]
    mention_overrides(sources)
    return submissions


def mention_overrides(sources: Sources) -> None:
    tables = sorted(name for name in sources.overrides if name.startswith("configs/"))
    templates = sorted(sources.overrides.difference(tables))
    if len(templates) > MAX_TEMPLATES_NAMED:
        templates = [f"and {len(templates)} templates" if tables else "templates"]
    if sources.overrides:
        notice(f"Using this folder's {', '.join(tables + templates)}.".replace(", and", " and"))


def history_of(target: Target, out: Path) -> History:
    return History(out, target, notice)


def is_file(name: str, settings: list[str] | None) -> bool:
    """Whether an argument that may be either names a file, not a board."""
    found = name.endswith(".py") or "/" in name or Path(name).is_file()
    if found and settings:
        raise InputError("--set changes a board's table, so it cannot apply to a file.")
    return found


def read_input(path: Path) -> bytes:
    """A file to compare or record, or stdin for `-`."""
    if str(path) == "-":
        content = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    else:
        content = read_at_most(path, MAX_INPUT_BYTES)
    if len(content) > MAX_INPUT_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_INPUT_BYTES:,} bytes.")
    return content


def runnable(name: str, gpu: str | None, settings: list[str] | None) -> tuple[Target, Path]:
    """The file to run: the one named, or a board's render, kept apart from `out/`."""
    from fp4sub.toolchain import cache_dir

    if is_file(name, settings):
        header = read_header(read_text(Path(name)))
        if not header.leaderboard:
            raise InputError(f"{name} names no board. Start it with `#!POPCORN leaderboard NAME`.")
        return default_target(header.leaderboard, gpu or header.gpu), Path(name)
    (submission,) = render_here([default_target(name, gpu)], settings)
    content = submission.text.encode()
    path = cache_dir() / "rendered" / hashlib.sha256(content).hexdigest()[:16] / "submission.py"
    write_atomically(path, content)
    return submission.target, path


def stated_target(content: bytes, board: str | None, gpu: str | None) -> Target | None:
    """What a file is for: by the options, or else by its directives. None if they make no sense.

    This machine's GPU plays no part, since the file was or will be run elsewhere.
    """
    header = read_header(content.decode(errors="replace"))
    if board:
        find_board(board)
    if gpu:
        gpu_name(gpu)
    if name := board or header.leaderboard:
        with suppress(InputError):
            return default_target(name, gpu or header.gpu or find_targets(name)[0].runner)
    return None
