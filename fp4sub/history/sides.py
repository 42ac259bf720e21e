"""The things that can be compared: kept versions, files, renders and git revisions."""

from pathlib import Path

from fp4sub.boards import Target
from fp4sub.errors import InputError
from fp4sub.history.comparison import Side
from fp4sub.history.entry import Version
from fp4sub.history.reports import docstrings, read_results
from fp4sub.history.revision import find_revision
from fp4sub.history.store import History
from fp4sub.render import render
from fp4sub.sources import read_input

MAX_VERSION_DIGITS = 6  # more of them make an abbreviated commit


class AbsentError(InputError):
    """This target has no such side, though another may."""


def rendered_side(name: str, content: bytes, history: History) -> Side:
    """With its number and its results, if it has been kept."""
    version = history.find(content)
    number = f" (version {version.number})" if version else ""
    return Side(name + number, content, history.results(content))


def file_side(path: Path, content: bytes, history: History | None) -> Side:
    """Its results are the recorded ones, or else those in its docstring."""
    if history is None:
        return Side(str(path), content)
    side = rendered_side(str(path), content, history)
    try:
        results = side.results or read_results(
            docstrings(content), str(path), history.target, is_docstring=True
        )
    except InputError as error:
        history.warn(f"notice: leaving out the times in {error}")
        return side
    return Side(side.name, content, results)


def old_side(name: str | None, content: bytes, history: History) -> Side:
    """The one that is named, or else the newest version that differs from `content`."""
    if name:
        return named_side(name, history)
    if version := history.previous(content):
        return _kept_side(version, history)
    raise AbsentError(f"There is no previous submission of {history.target} in {history.out}.")


def named_side(name: str, history: History) -> Side:
    """`name` is a version's number, a file or a git revision."""
    target = history.target
    if name.isdecimal() and len(name) <= MAX_VERSION_DIGITS:
        if int(name) not in (numbers := history.numbers()):
            newest = f"The newest is {numbers[0]}" if numbers else "None is kept"
            raise AbsentError(f"{target} has no version {int(name)}. {newest}.")
        return _kept_side(history.version(int(name)), history)
    if (path := Path(name)).is_file():
        return file_side(path, read_input(path), history)
    if not isinstance(target, Target):
        raise InputError(f"--against {name} is no version number and no file.")
    if not (revision := find_revision(name)):
        raise InputError(f"--against {name} is no version number, no file and no git revision.")
    try:
        content = render(target, revision, {}).text.encode()
    except InputError as error:
        raise AbsentError(f"{target} cannot be rendered at {name}: {error}") from error
    return rendered_side(f"the sources at {name}", content, history)


def _kept_side(version: Version, history: History) -> Side:
    content = history.content(version)
    return Side(f"version {version.number}, kept {version.when}", content, history.results(content))
