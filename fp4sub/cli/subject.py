"""From a command's arguments to the submission and the shapes that it works on."""

import hashlib
from pathlib import Path

from fp4sub.boards import Target, find_board, find_targets
from fp4sub.cli.output import notice
from fp4sub.errors import InputError
from fp4sub.render import Submission, render
from fp4sub.sources import Sources, read_text
from fp4sub.tables import parse_settings


def default_target(name: str, gpu: str | None) -> Target:
    """`--gpu`, or else the local GPU if the board runs on it, or else the board's first runner."""
    from fp4sub.toolchain import local_gpu

    first = find_targets(name)[0]
    if gpu:
        return first.board.target(gpu)
    local = local_gpu()
    if local and local != first.gpu and local.name in first.board.kernels:
        return first.board.target(local.name)
    return first


def render_here(targets: list[Target], settings: list[str] | None) -> list[Submission]:
    """Render from the current folder's sources, and say which replace packaged ones."""
    sources = Sources()
    submissions = [render(target, sources, parse_settings(settings or [])) for target in targets]
    if sources.overrides:
        notice(f"Using this folder's {', '.join(sorted(sources.overrides))}.")
    return submissions


def runnable(name: str, gpu: str | None, settings: list[str] | None) -> tuple[Target, Path]:
    """The file to run: the one named, or a board's render, kept apart from `out/`."""
    from fp4sub.files import write_atomically
    from fp4sub.toolchain import cache_dir

    if name.endswith(".py") or Path(name).is_file():
        if settings:
            raise InputError("--set changes a board's table, so it cannot apply to a file.")
        return _target_of(Path(name), gpu), Path(name)
    (submission,) = render_here([default_target(name, gpu)], settings)
    content = submission.text.encode()
    path = cache_dir() / "rendered" / hashlib.sha256(content).hexdigest()[:16] / "submission.py"
    write_atomically(path, content)
    return submission.target, path


def _target_of(path: Path, gpu: str | None) -> Target:
    directives = {
        words[1].lower().removesuffix("s"): words[2]
        for words in map(str.split, read_text(path).splitlines())
        if len(words) > 2 and words[0] in ("#!POPCORN", "//!POPCORN")
    }
    if "leaderboard" not in directives:
        raise InputError(f"{path} names no board. Start it with `#!POPCORN leaderboard NAME`.")
    find_board(directives["leaderboard"])
    return default_target(directives["leaderboard"], gpu or directives.get("gpu"))
