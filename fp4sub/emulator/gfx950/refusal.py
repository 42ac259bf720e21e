from typing import NoReturn

from fp4sub.errors import SubmissionError


def refuse(what: str, *_: object, **__: object) -> NoReturn:
    """The model would have to guess. It takes any arguments, so it can stand in for a function."""
    raise SubmissionError(f"the emulator cannot run {what}. Test this file on an MI355X.")
