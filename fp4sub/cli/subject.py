"""From a command's arguments to the submissions that it works on."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from fp4sub.boards import (
    BY_NAME,
    Destination,
    Target,
    any_board,
    every_board,
    find_targets,
    is_board,
    unknown_leaderboard,
)
from fp4sub.boards.gpus import GPUS, H100, gpu_name
from fp4sub.checks.directives import read_header
from fp4sub.cli.output import notice
from fp4sub.errors import InputError
from fp4sub.files import write_atomically
from fp4sub.history.store import History
from fp4sub.sources import Sources, read_text
from fp4sub.toolchain import cache_dir, local_gpu

if TYPE_CHECKING:
    from fp4sub.render import Submission

MAX_TEMPLATES_NAMED = 3


def default_target(name: str, gpu: str | None) -> Target:
    """`--gpu`, or else the local GPU if the board runs on it, or else the board's first runner."""
    first = find_targets(name)[0]
    if gpu:
        return first.board.target(gpu)
    local = local_gpu()
    if local and local != first.gpu and local.name in first.board.kernels:
        return first.board.target(local.name)
    return first


def every_target(gpu: str | None = None) -> list[Target]:
    """What `--all` means: each runner that has a kernel, or those of `gpu`'s architecture."""
    targets: list[Target] = []
    for board in every_board():
        runners = {target.runner: target for target in (*board.targets, board.target(H100.name))}
        targets += (target for target in runners.values() if target.gpu.name in board.kernels)
    targets = [target for target in targets if not gpu or target.gpu == GPUS[gpu_name(gpu)]]
    if not targets:
        raise InputError(f"fp4sub has no kernel for the {gpu}.")
    return targets


def every_file(gpu: str | None = None) -> list[Target]:
    """One target for each file in `out`. A project's board takes the place of the package's."""
    files: dict[tuple[str, str], Target] = {}
    for target in every_target(gpu):
        place = target.leaderboard, target.runner
        if place in files and files[place].board.problem:
            names = f"{files[place].board.name} and {target.board.name}"
            raise InputError(f"{names} compete for one file. Name one in place of --all.")
        files[place] = target
    return list(files.values())


def render_here(targets: list[Target], settings: list[str] | None) -> list["Submission"]:
    """Render from the current folder's sources, and say which replace packaged ones."""
    from fp4sub.render import render  # Jinja and YAML, which `list`, `log` and `record` do without
    from fp4sub.tables import parse_settings

    sources = Sources()
    submissions = [render(target, sources, parse_settings(settings or [])) for target in targets]
    mention_overrides(sources)
    return submissions


def mention_overrides(sources: Sources) -> None:
    tables = sorted(name for name in sources.overrides if name.startswith("configs/"))
    templates = sorted(sources.overrides.difference(tables))
    if len(templates) > MAX_TEMPLATES_NAMED:
        templates = [f"{len(templates)} templates"]
    if sources.overrides:
        listed = " and ".join(", ".join(names) for names in (tables, templates) if names)
        notice(f"Using this folder's {listed}.")
    for text in sorted(sources.notices):
        notice(text)


def history_of(target: Destination, out: Path) -> History:
    return History(out, target, notice)


def named_file(name: str, settings: list[str] | None) -> Path | None:
    """The file that an argument names, unless it is a board's name, as a program's may be."""
    if is_board(name) or not (name.endswith(".py") or "/" in name or Path(name).exists()):
        return None
    if settings:
        raise InputError("--set changes a board's table, so it cannot apply to a file.")
    return Path(name)


def runnable(
    name: str, gpu: str | None, settings: list[str] | None, board: str | None = None
) -> tuple[Target, Path, "Submission | None"]:
    """The file to run: the one named, or a board's render, kept apart from `out/`."""
    if path := named_file(name, settings):
        name, gpu = _directed(path, read_text(path), board, gpu)
        if not is_board(name):
            raise InputError(f"{unknown_leaderboard(name)} Running a file takes a reference.")
        return default_target(name, gpu), path, None
    (submission,) = render_here([default_target(name, gpu)], settings)
    content = submission.text.encode()
    path = cache_dir() / "rendered" / hashlib.sha256(content).hexdigest()[:16] / "submission.py"
    write_atomically(path, content)
    return submission.target, path, submission


def stated_target(path: Path, content: bytes, board: str | None, gpu: str | None) -> Destination:
    """What a file is for. This machine's GPU plays no part, since the file is run elsewhere."""
    name, gpu = _directed(path, content.decode(errors="replace"), board, gpu)
    if name.lower() in BY_NAME or (board and is_board(board)):
        return default_target(name, gpu or find_targets(name)[0].runner)
    if not gpu:
        raise InputError(f"{path} has no `#!POPCORN gpu` line. Add one, or pass --gpu.")
    return Destination(other := any_board(name), other.runner(gpu))


def target_if_stated(
    path: Path, content: bytes, board: str | None, gpu: str | None
) -> Destination | None:
    """None if the directives alone make no sense. Options that do not are an error."""
    try:
        return stated_target(path, content, board, gpu)
    except InputError:
        if board or gpu:
            raise
        return None


def _directed(path: Path, text: str, board: str | None, gpu: str | None) -> tuple[str, str | None]:
    """A file's board and GPU: by the options, or else by its directives."""
    header = read_header(text)
    if not (name := board or header.leaderboard):
        raise InputError(f"{path} has no `#!POPCORN leaderboard` line. Add one, or pass --board.")
    return name, gpu or header.gpu
