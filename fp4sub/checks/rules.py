"""What the leaderboard server refuses."""

import ast
import json
import platform
import re
import warnings
import zlib
from base64 import b64encode
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from fp4sub.boards import Destination, Target
from fp4sub.boards.gpus import WORKFLOW_RUNNERS
from fp4sub.checks.directives import check_directives, check_rendered_header
from fp4sub.checks.entry_point import check_entry_point
from fp4sub.checks.findings import Finding
from fp4sub.checks.neighbours import check_imports
from fp4sub.checks.results import remembered

MAX_BYTES = 1_000_000
SAFE_NAME = "submission.py"
FORBIDDEN_WORD = "stream"
MAX_LINES_NAMED = 20
KERNELGUARD_VERSION = "0.3.1"  # the server's, which pyproject.toml pins

# A runner that is a GitHub workflow gets the whole job as one of its inputs.
MAX_JOB_CHARACTERS = 65_535
TASK_CHARACTERS = (10_000, 12_500)  # the least and the most that a board's own files add

_PLAIN_HEADER = re.compile(r"\A(#!POPCORN (leaderboard|gpu) [\w-]+\n)+")


class Step(Struct, frozen=True):
    name: str
    status: Literal["passed", "failed", "not run"]
    findings: tuple[Finding, ...] = ()
    reason: str = ""  # why it did not run

    @classmethod
    def ran(cls, name: str, findings: tuple[Finding, ...]) -> "Step":
        return cls(name, "failed" if any(f.is_error for f in findings) else "passed", findings)

    @classmethod
    def not_run(cls, name: str, reason: str) -> "Step":
        return cls(name, "not run", reason=reason)


def check_rules(content: bytes, target: Destination | None, path: Path | None = None) -> list[Step]:
    """The server's own rules, Python's syntax and kernelguard, in that order.

    Without a `path`, the content is taken to be a render for `target`.
    """
    findings = tuple(_check_name(path.name if path else SAFE_NAME))
    if unreadable := _check_bytes(content):
        reason = "the server cannot read the file"
        skipped = [Step.not_run(step, reason) for step in ("syntax", "kernelguard")]
        return [Step.ran("server rules", (*findings, unreadable)), *skipped]

    text = content.decode()
    uploads = not target or target.listed
    findings += (*_check_word(text, uploads), *_check_job(text, target))
    findings = (*check_directives(text, target), *(findings if uploads else _as_notices(findings)))
    if target and not path:
        findings += tuple(check_rendered_header(text, target))
    syntax = Step.ran("syntax", tuple(_check_syntax(text, target, path)))
    guard = Step.not_run("kernelguard", "it calls any file with a syntax error valid")
    if all(finding.rule != "syntax" for finding in syntax.findings):
        flagged = _check_guard(text)
        guard = Step.ran("kernelguard", flagged if uploads else _as_notices(flagged))
    return [Step.ran("server rules", findings), syntax, guard]


def deadline_notice(target: Destination, today: date) -> str | None:
    if not target.listed or today <= target.board.deadline:
        return None
    return f"{target.board.name} closed on {target.board.deadline}; the server takes no more files."


def _as_notices(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """For a file that is for a GPU of the user's own, and never meets the server."""
    return tuple(structs.replace(finding, severity="notice") for finding in findings)


def _check_name(name: str) -> Iterator[Finding]:
    if name == SAFE_NAME:
        return
    from better_profanity import profanity

    if profanity.contains_profanity(name):
        message = f"the server's profanity filter dislikes this name. Call the file {SAFE_NAME}."
        yield Finding("file name", message)
    if not name.endswith(".py"):
        yield Finding("file name", f"the name must end in .py. Call the file {SAFE_NAME}.")


def _check_bytes(content: bytes) -> Finding | None:
    if not content:
        return Finding("size", "the file is empty.")
    if len(content) > MAX_BYTES:
        return Finding("size", f"the file is over the server's limit of {MAX_BYTES:,} bytes.")
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        return Finding("encoding", f"this is not UTF-8 ({error.reason}). Save it as UTF-8.", line)
    return None


def _check_word(text: str, uploads: bool) -> Iterator[Finding]:
    lines = [
        (n, line) for n, line in enumerate(text.lower().split("\n"), 1) if FORBIDDEN_WORD in line
    ]
    if lines and not uploads:
        message = f"the server would refuse the letters {FORBIDDEN_WORD!r}, which this file uses."
        yield Finding("forbidden word", message, lines[0][0])
        return
    for number, _ in lines[:MAX_LINES_NAMED]:
        yield Finding(
            "forbidden word",
            f"the server refuses the letters {FORBIDDEN_WORD!r} anywhere, in any case, "
            "in comments and inside longer words too. Leave them out.",
            number,
        )
    if more := lines[MAX_LINES_NAMED:]:
        message = f"{FORBIDDEN_WORD!r} is on this line and {len(more) - 1:,} later ones too."
        yield Finding("forbidden word", message, more[0][0])


def _check_job(text: str, target: Destination | None) -> Iterator[Finding]:
    if target and target.runner not in WORKFLOW_RUNNERS:
        return
    size = len(b64encode(zlib.compress(json.dumps(text).encode())))
    most, least = (MAX_JOB_CHARACTERS - taken for taken in TASK_CHARACTERS)
    if size > least:
        yield Finding(
            "job size",
            f"compressed, the file takes {size:,} characters. Beside the task's files, "
            f"NVIDIA's and AMD's runners have room for {least:,} to {most:,}. Shorten it.",
            severity="error" if size > most and target else "notice",
        )


def _check_syntax(text: str, target: Destination | None, path: Path | None) -> Iterator[Finding]:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text.encode(), "<submission>", "exec", dont_inherit=True)
            module = ast.parse(text.encode())
            findings = list(check_entry_point(module, not target or isinstance(target, Target)))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", None) or str(error) or "it is nested too deeply"
        message = f"Python {platform.python_version()} finds a syntax error: {cause}."
        yield Finding("syntax", message, getattr(error, "lineno", None))
        return
    yield from findings
    if path:
        yield from check_imports(module, path.parent, target)


def _check_guard(text: str) -> tuple[Finding, ...]:
    """No detector reads a plain header, so files that differ only there are analysed once."""
    body = _PLAIN_HEADER.sub("", text)
    analyse = partial(_analyse, body)
    try:
        return remembered((body, KERNELGUARD_VERSION), tuple[Finding, ...], analyse)[0]
    except OSError:  # the cache only saves time
        return analyse()


def _analyse(text: str) -> tuple[Finding, ...]:
    from fp4sub.checks.guard import analyse

    return analyse(text)
