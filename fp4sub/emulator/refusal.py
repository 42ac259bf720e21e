"""What the emulators would have to guess at, they refuse by name."""

from typing import NoReturn

from fp4sub.errors import SubmissionError


class UnsupportedError(SubmissionError):
    """Its argument is what the submission uses."""

    def __str__(self) -> str:
        return f"the emulator cannot run {self.args[0]}. Test this file on the GPU itself."


def refuse(what: str, *_: object, **__: object) -> NoReturn:
    """It takes any arguments, so that it can stand in for a function."""
    raise UnsupportedError(what)
