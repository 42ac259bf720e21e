"""The `#!POPCORN` lines, as the server and the upload tool each read them."""

from collections.abc import Iterator
from typing import NamedTuple

from fp4sub.boards import BOARDS, BY_NAME, Destination, any_board, unknown_leaderboard
from fp4sub.boards.gpus import GPUS, H100, RUNNERS
from fp4sub.checks.findings import Finding
from fp4sub.errors import InputError, unknown

MARKERS = ("#!POPCORN", "//!POPCORN")
KEYS = ("leaderboard", "gpu", "gpus")
BYTE_ORDER_MARK = "\ufeff"


class Directive(NamedTuple):
    line: int
    key: str  # in lower case, with `gpus` as `gpu`
    values: list[str]
    seen: bool  # by the server, which stops at the first line that is no comment


class Header(NamedTuple):
    """What the author meant, whether or not the server would understand it."""

    leaderboard: str | None
    gpu: str | None


def read_directives(text: str) -> list[Directive]:
    directives = []
    seen = True
    for number, line in enumerate(text.split("\n"), 1):
        seen = seen and line.startswith(("#", "//"))
        if line.removeprefix(BYTE_ORDER_MARK).lstrip().startswith(MARKERS):
            marker, *words = line.removeprefix(BYTE_ORDER_MARK).split()
            key = words[0].lower() if words else ""
            if marker in MARKERS:
                directives.append(Directive(number, key.replace("gpus", "gpu"), words[1:], seen))
    return directives


def read_header(text: str) -> Header:
    values = {d.key: d.values[0] for d in reversed(read_directives(text)) if d.values}
    return Header(values.get("leaderboard"), values.get("gpu"))


def check_directives(text: str, target: Destination | None) -> Iterator[Finding]:
    """`target` stands in for a leaderboard that the file does not name."""
    directives = read_directives(text)
    if hidden := [directive.line for directive in directives if not directive.seen]:
        yield Finding("directives", _why_hidden(text, hidden), hidden[0])

    first: dict[str, Directive] = {}
    for directive in directives:
        line, key, values, _ = directive
        if key not in KEYS:
            yield Finding("directives", unknown("directive", key, KEYS), line)
        elif not values:
            yield Finding("directives", f"the directive {key} has no value. Add one.", line)
        elif first.setdefault(key, directive) is not directive:
            message = f"{key} is already given on line {first[key].line}. Remove one."
            yield Finding("directives", message, line)
    if missing := [key for key in Header._fields if all(d.key != key for d in directives)]:
        flags = " and ".join(f"--{key}" for key in missing)
        message = f"no directive names the {' or '.join(missing)}, so upload it with {flags}."
        yield Finding("directives", message, severity="notice")

    leaderboard = target.leaderboard if target else None
    if "leaderboard" in first:
        leaderboard = first["leaderboard"].values[0]
        if not _runners(leaderboard):
            yield _check_unknown(leaderboard, first["leaderboard"].line)
    if "gpu" in first:
        yield from _check_runner(first["gpu"], leaderboard)


def check_rendered_header(text: str, target: Destination) -> Iterator[Finding]:
    """A template's directives must send the file where its table and its history say it goes."""
    wanted = {"leaderboard": target.leaderboard, "gpu": target.runner}
    for line, key, values, _ in read_directives(text):
        if key in wanted and values and values[0] != wanted[key]:
            message = (
                f"this render is for {target}, but its directive names {values[0]}. "
                f"Make the template write {wanted[key]}."
            )
            yield Finding("directives", message, line)


def _why_hidden(text: str, lines: list[int]) -> str:
    *others, last = map(str, lines)
    which = f"s on lines {', '.join(others)} and {last}" if others else f" on line {last}"
    remedy = (
        "a byte-order mark comes first. Save the file as UTF-8 without one"
        if text.startswith(BYTE_ORDER_MARK)
        else "it stops at the first line that does not start with #. Put directives at the top"
    )
    return f"the server will not see the directive{which}: {remedy}."


def _runners(leaderboard: str | None) -> list[str]:
    return [r for board in BOARDS for r, name in board.leaderboards.items() if name == leaderboard]


def _check_unknown(name: str, line: int) -> Finding:
    """A short or miscapitalised name of one of our boards is surely a mistake."""
    if board := BY_NAME.get(name.lower()):
        return Finding(
            "directives", unknown("leaderboard", name, board.leaderboards.values()), line
        )
    try:
        any_board(name)
    except InputError as error:
        return Finding("directives", str(error), line)
    return Finding("directives", unknown_leaderboard(name), line, "notice")


def _check_runner(directive: Directive, leaderboard: str | None) -> Iterator[Finding]:
    line, _, values, _ = directive
    if len(values) > 1:
        yield Finding(
            "directives",
            f"this line reads as {len(values)} GPUs: {', '.join(map(repr, values))}. "
            "Name one, and put any comment on a line of its own.",
            line,
        )
    runner, runners = values[0], _runners(leaderboard)
    if runner in (runners or RUNNERS):
        return
    if not runners:
        yield Finding("runner", unknown("runner", runner, RUNNERS), line)
        return
    listed = f"{leaderboard} runs on {' and '.join(runners)}"
    if GPUS.get(runner) == H100:
        message = f"{listed}, so this file is for an {runner} of your own."
        yield Finding("runner", message, line, "notice")
    else:
        hint = " Names are case-sensitive." if runner.upper() in runners else ""
        yield Finding("runner", f"{listed}, not on {runner!r}.{hint}", line)
