"""`fp4sub diff`."""

import sys
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from fp4sub.boards import Destination, Target
from fp4sub.cli import diff_text, options, output
from fp4sub.cli.subject import (
    default_target,
    every_file,
    history_of,
    named_file,
    render_here,
    stated_target,
    target_if_stated,
)
from fp4sub.errors import InputError, SubmissionError
from fp4sub.history import lines, sides
from fp4sub.history.comparison import Comparison, Side, compare
from fp4sub.sources import read_input


class Pair(NamedTuple):
    target: Destination | None
    old: Side | str  # or why there is none
    new: Side
    paths: tuple[str, str]  # for a patch's header

    def compared(self) -> Comparison | str:
        return self.old if isinstance(self.old, str) else compare(self.old, self.new, self.target)


def diff(
    subject: Annotated[
        str | None, options.argument("[BOARD|FILE]", "A board, a file, or the first of two.")
    ] = None,
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]", help="The second file.")] = None,
    everything: options.Everything = False,
    against: Annotated[
        str | None,
        typer.Option(metavar="N|FILE|GIT-REV", help="What to compare with."),
    ] = None,
    gpu: options.GpuName = None,
    settings: options.Settings = None,
    unified: Annotated[bool, typer.Option("--unified", help="Print only a patch.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="For a pull request.")] = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit 1 if they differ.")] = False,
    out: options.Out = options.OUT,
    as_json: options.Json = False,
) -> None:
    """Compare a render or a file with the previous submission, or any two files.

    Example: fp4sub diff grouped-gemm --gpu B200 --against HEAD~1
    """
    if unified + markdown + as_json > 1:
        raise InputError("choose one of --unified, --markdown and --json.")
    if everything == bool(subject):
        raise InputError("name a board, a file or two files, or pass --all.")
    if subject and (new or named_file(subject, None)):
        if settings or gpu or (new and against):
            raise InputError("files take no --gpu or --set, and two of them no --against.")
        pairs = [
            _two_files(Path(subject), new, out) if new else _one_file(Path(subject), against, out)
        ]
    else:
        targets = [default_target(subject, gpu)] if subject else every_file(gpu)
        pairs = _boards(targets, settings, against, out)

    if unified:
        _print_patches(pairs)
    elif as_json:
        output.print_json([diff_text.as_json(pair.compared()) for pair in pairs])
    else:
        for index, pair in enumerate(pairs):
            if index:
                print()
            _print(pair.compared(), markdown)
    # With no previous submission nothing has changed, but a side that was asked for is missed.
    if exit_code and any(
        against if isinstance(old, str) else old.content != now.content for _, old, now, _ in pairs
    ):
        raise typer.Exit(SubmissionError.exit_status)


def _print_patches(pairs: list[Pair]) -> None:
    for _, old, new, paths in pairs:
        if isinstance(old, str):
            output.notice(old)
        else:
            output.print_bytes(lines.unified(old.content, new.content, *paths))


def _print(item: Comparison | str, markdown: bool) -> None:
    if markdown:
        output.print_bytes(diff_text.as_markdown(item).encode())
    elif isinstance(item, str):
        print(output.printable(item))
    elif sys.stdout.isatty():
        from fp4sub.cli.diff_colour import print_in_colour  # slow to load

        print_in_colour(item, output.console())
    else:
        print(diff_text.as_plain(item))


def _boards(
    targets: list[Target], settings: list[str] | None, against: str | None, out: Path
) -> list[Pair]:
    pairs = []
    for submission in render_here(targets, settings):
        target, content = submission.target, submission.text.encode()
        history = history_of(target, out)
        if history.has_unkept_edit():
            output.notice(
                f"notice: {history.current} was edited by hand, and is no version until `render` "
                "or `record` keeps it. To compare with it, pass it to --against."
            )
        try:
            old: Side | str = sides.old_side(against, content, history)
        except sides.AbsentError as error:
            if against and len(targets) == 1:
                raise
            old = str(error)
        name = f"the sources now with {' '.join(settings)}" if settings else "the sources now"
        path = history.current.relative_to(out)
        new = sides.rendered_side(name, content, history)
        pairs.append(Pair(target, old, new, (f"a/{path}", f"b/{path}")))
    return pairs


def _one_file(path: Path, against: str | None, out: Path) -> Pair:
    content = read_input(path)
    history = history_of(stated_target(path, content, None, None), out)
    try:
        old: Side | str = sides.old_side(against, content, history)
    except sides.AbsentError as error:
        if against:
            raise
        old = f"{error} `fp4sub record` keeps one."
    return Pair(
        history.target, old, sides.file_side(path, content, history), (str(path), str(path))
    )


def _two_files(old: Path, new: Path, out: Path) -> Pair:
    def read(path: Path) -> tuple[Destination | None, Side]:
        content = read_input(path)
        target = target_if_stated(path, content, None, None)
        return target, sides.file_side(path, content, history_of(target, out) if target else None)

    (before, old_side), (after, new_side) = read(old), read(new)
    same_board = before and after and before.board == after.board
    return Pair(after if same_board else None, old_side, new_side, (str(old), str(new)))
