"""From a table and the templates to the text of one submission."""

import re
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import jinja2

from fp4sub.boards import Target
from fp4sub.errors import InputError
from fp4sub.kernels.kernel import parts, spell
from fp4sub.sources import Sources
from fp4sub.tables import Table, load_table


@dataclass(frozen=True)
class Submission:
    target: Target
    table: Table
    text: str


class _CompiledTemplates(jinja2.BytecodeCache):
    """Only saves time, so a render goes on if it is damaged or cannot be written."""

    PATTERN = f"fp4sub-{jinja2.__version__}-%s"

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError, RuntimeError, EOFError):
            jinja2.FileSystemBytecodeCache(pattern=self.PATTERN).load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError, RuntimeError):
            jinja2.FileSystemBytecodeCache(pattern=self.PATTERN).dump_bytecode(bucket)


def render(target: Target, sources: Sources, settings: Mapping[str, str]) -> Submission:
    table = load_table(target, sources, settings)
    return Submission(target, table, render_table(target, table, sources))


def render_table(target: Target, table: Table, sources: Sources) -> str:
    """The submission for rows that are already checked."""

    def load(name: str) -> tuple[str, str, None]:
        path = f"templates/{name}"
        try:
            return sources.read(path), str(sources.path(path)), None
        except FileNotFoundError as error:
            raise jinja2.TemplateNotFound(name, f"there is no {path}.") from error

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(load),
        bytecode_cache=_CompiledTemplates(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"spell": spell, "raw_string": raw_string, "docstring": docstring}
    environment.globals |= {
        "target": target,
        "board": target.board,
        "table": table,
        "summary": table.summary,
        "parts": lambda configs: parts(configs, target),
        "verbatim": lambda name: load(name)[0].strip(),
    }
    try:
        return environment.get_template(f"boards/{target.board.module}.py.j2").render()
    except Exception as error:
        # A template is a program, and may fail in any way. Jinja puts its lines in the traceback.
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.endswith("j2")]
        place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else str(target)
        raise InputError(f"{place}: {error}") from error


def docstring(text: str) -> str:
    """Escape `text` for the inside of a docstring."""
    return "".join(
        c if c == "\n" or (c.isprintable() and c != "\\") else ascii(c)[1:-1] for c in text
    ).replace('"', '\\"')


def raw_string(text: str) -> str:
    """A Python expression that reads like `text` and whose value is exactly `text`."""
    # A raw string cannot hold its own delimiter, nor end in a quote or a backslash.
    pieces = re.split(r'(\\*"{3,}|[\\"]+\Z)', text)
    return " ".join(
        repr(piece) if index % 2 else f'r"""{piece}"""' for index, piece in enumerate(pieces)
    )
