"""Errors that reach the user as a message and an exit status, never as a traceback."""

from collections.abc import Iterable
from typing import ClassVar


class Fp4subError(Exception):
    """The message names the cause, the place and the remedy."""

    exit_status: ClassVar[int]


class SubmissionError(Fp4subError):
    """The submission failed a check or a test."""

    exit_status = 1
    line: int | None = None  # of the submission, where one is to blame


class InputError(Fp4subError):
    """An argument, a table or a template is wrong."""

    exit_status = 2


class MissingError(Fp4subError):
    """A GPU, a compiler or an extra is missing."""

    exit_status = 3


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and suggest the nearest one."""
    from difflib import get_close_matches

    choices = {choice.lower(): choice for choice in known}
    longer = [choice for choice in choices if len(name) > 2 and choice.startswith(name.lower())]
    nearest = longer or get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean {choices[nearest[0]]}? " if nearest else ""
    return f"unknown {kind} {name!r}. {hint}Choose from: {', '.join(choices.values())}."
