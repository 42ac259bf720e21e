"""`fp4sub diff`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from fp4sub.boards import Target
from fp4sub.cli import options, output
from fp4sub.errors import InputError, SubmissionError

if TYPE_CHECKING:
    from fp4sub.history.comparison import Comparison, Side
    from fp4sub.history.store import History, Version

MAX_VERSION_DIGITS = 6  # more of them make an abbreviated commit


class Pair(NamedTuple):
    target: Target | None
    old: "Side | str"  # or why there is none
    new: "Side"
    paths: tuple[str, str]  # for a patch's header


def diff(
    subject: Annotated[
        str | None, options.argument("[BOARD|OLD]", "A board, or the first of two files.")
    ] = None,
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]", help="The second file.")] = None,
    everything: options.Everything = False,
    against: Annotated[
        str | None, typer.Option(metavar="N|FILE|GIT-REV", help="What to compare the board with.")
    ] = None,
    gpu: options.GpuName = None,
    settings: options.Settings = None,
    unified: Annotated[bool, typer.Option("--unified", help="Print only a patch.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="For a pull request.")] = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit 1 if they differ.")] = False,
    out: options.Out = options.OUT,
    as_json: options.Json = False,
) -> None:
    """Compare what the sources render now with the previous submission, or any two files.

    Example: fp4sub diff grouped-gemm --gpu B200 --against HEAD~1
    """
    from fp4sub.cli.subject import default_target, every_target, is_file

    if unified + markdown + as_json > 1:
        raise InputError("choose one of --unified, --markdown and --json.")
    if everything == bool(subject):
        raise InputError("name one board or two files, or pass --all.")
    if subject and (new or is_file(subject, None)):
        if not new or against or settings:
            raise InputError("to compare files, name two of them, without --against or --set.")
        pairs = [_two_files(Path(subject), new, out)]
    else:
        targets = [default_target(subject, gpu)] if subject else every_target(gpu)
        pairs = _boards(targets, settings, against, out)

    if unified:
        _print_patches(pairs)
    else:
        _print_comparisons(pairs, markdown, as_json)
    if exit_code and any(
        against if isinstance(old, str) else old.content != now.content for _, old, now, _ in pairs
    ):
        raise typer.Exit(SubmissionError.exit_status)


def _print_patches(pairs: list[Pair]) -> None:
    from fp4sub.history.lines import unified

    for _, old, new, paths in pairs:
        if isinstance(old, str):
            output.notice(old)
        else:
            output.print_bytes(unified(old.content, new.content, *paths))


def _print_comparisons(pairs: list[Pair], markdown: bool, as_json: bool) -> None:
    from fp4sub.cli import diff_text
    from fp4sub.history.comparison import compare

    items: list[Comparison | str] = [
        old if isinstance(old, str) else compare(old, new, t.board if t else None, str(t or ""))
        for t, old, new, _ in pairs
    ]
    if as_json:
        output.print_json([diff_text.as_json(item) for item in items])
        return
    for index, item in enumerate(items):
        print(end="\n" * bool(index))
        if markdown:
            output.print_bytes(diff_text.as_markdown(item).encode())
        elif isinstance(item, str):
            print(output.printable(item))
        elif sys.stdout.isatty():
            from fp4sub.cli.diff_colour import print_in_colour

            print_in_colour(item, output.console())
        else:
            print("\n".join(diff_text.as_plain(item)))


def _boards(
    targets: list[Target], settings: list[str] | None, against: str | None, out: Path
) -> list[Pair]:
    from fp4sub.cli.subject import history_of, render_here

    pairs = []
    for submission in render_here(targets, settings):
        target, content = submission.target, submission.text.encode()
        history = history_of(target, out)
        if history.has_unkept_edit():
            output.notice(
                f"notice: {history.current} was edited by hand, and is no version until `render` "
                "or `record` keeps it. To compare with it, pass it to --against."
            )
        old: Side | str
        if against:
            old = _against(against, history, alone=len(targets) == 1)
        elif version := history.previous(content):
            old = _kept(version, history)
        else:
            old = f"There is no previous submission of {target} in {out}."
        name = " with ".join(filter(None, ["the sources now", " ".join(settings or [])]))
        path = f"{target.leaderboard}/{target.runner}/submission.py"
        pairs.append(Pair(target, old, _side(name, content, history), (f"a/{path}", f"b/{path}")))
    return pairs


def _against(name: str, history: "History", alone: bool) -> "Side | str":
    from fp4sub.cli.subject import read_input
    from fp4sub.history.revision import Revision
    from fp4sub.render import render

    target = history.target
    if name.isdecimal() and len(name) <= MAX_VERSION_DIGITS:
        if int(name) not in (numbers := history.numbers()):
            newest = f"The newest is {numbers[0]}" if numbers else "None is kept"
            raise InputError(f"{target} has no version {int(name)}. {newest}.")
        return _kept(history.version(int(name)), history)
    if Path(name).is_file():
        return _file(name, read_input(Path(name)), history)
    if not (revision := Revision.find(name)):
        raise InputError(f"--against {name} is no version number, no file and no git revision.")
    try:
        content = render(target, revision, {}).text.encode()
    except InputError as error:
        reason = f"{target} cannot be rendered at {name}: {error}"
        if alone:
            raise InputError(reason) from error
        return reason
    return _side(f"the sources at {name}", content, history)


def _two_files(old: Path, new: Path, out: Path) -> Pair:
    from fp4sub.cli.subject import history_of, read_input, stated_target

    sides, targets = [], []
    for path in old, new:
        content = read_input(path)
        targets.append(target := stated_target(content, None, None))
        sides.append(_file(str(path), content, history_of(target, out) if target else None))
    before, after = targets
    same_board = before and after and before.board == after.board
    return Pair(after if same_board else None, sides[0], sides[1], (str(old), str(new)))


def _kept(version: "Version", history: "History") -> "Side":
    from fp4sub.history.comparison import Side

    content = history.content(version)
    name = f"version {version.number}, kept {version.when}"
    return Side(name, content, history.results(content))


def _side(name: str, content: bytes, history: "History") -> "Side":
    from fp4sub.history.comparison import Side

    version = history.find(content)
    name += f" (version {version.number})" if version else ""
    return Side(name, content, history.results(content))


def _file(name: str, content: bytes, history: "History | None") -> "Side":
    """Its results are the recorded ones, or else those in its docstring."""
    from fp4sub.history.comparison import Side
    from fp4sub.history.reports import pasted_text, read_results

    if history is None:
        return Side(name, content)
    side = _side(name, content, history)
    try:
        results = side.results or read_results(pasted_text(content), name, history.target)
    except InputError as error:
        output.notice(f"notice: leaving out the times in {error}")
        results = []
    return Side(side.name, content, results)
