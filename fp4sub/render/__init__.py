"""From a table and the templates to the text of one submission."""

import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import jinja2

from fp4sub.boards import Target
from fp4sub.errors import InputError, unknown
from fp4sub.kernels.kernel import Kernel, spell
from fp4sub.render.includes import inline_includes
from fp4sub.sources import Sources
from fp4sub.tables import Table, load_table
from fp4sub.tables.rows import SUMMARY_HEADING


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
    return Renderer(target, table, sources).render()


class Renderer:
    def __init__(self, target: Target, table: Table, sources: Sources) -> None:
        self.target, self.table, self.sources = target, table, sources
        self.environment = jinja2.Environment(
            loader=jinja2.FunctionLoader(self._load),
            bytecode_cache=_CompiledTemplates(),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self.environment.filters |= {
            "spell": spell,
            "raw_string": raw_string,
            "docstring": docstring,
            "inline_includes": self.inline_includes,
        }

    def render(self, name: str = "") -> str:
        """The board's template, or else the one of that name."""
        self.sources.refuse_retired_templates()
        self.environment.globals |= {
            "target": self.target,
            "board": self.target.board,
            "table": self.table,
            "row": self._row,
            "rows": self.table.configs,
            "dispatch": "\n".join(self._dispatch()),
            "summary": "\n".join(self._summary()),
            "verbatim": lambda name: self.read(name).strip(),
        }
        try:
            template = name or self.target.board.template
            return self.environment.get_template(template).render()
        except Exception as error:
            # A template is a program, and may fail in any way. The traceback has its lines.
            frames = traceback.extract_tb(error.__traceback__)
            places = [f"{f.filename}:{f.lineno}" for f in frames if f.filename.endswith("j2")]
            raise InputError(f"{places[-1] if places else self.target}: {error}") from error

    def inline_includes(self, text: str) -> str:
        # The server refuses any file that mentions streams.
        return inline_includes(text, self.read, {"FP4_STREAMS": not self.target.listed})

    def read(self, name: str) -> str:
        """A file under `templates/` that Jinja does not process."""
        return self.sources.read(f"templates/{name}")

    def mark(self, line: str, place: str) -> str:
        """Lets a subclass see where a line came from."""
        return line

    def _load(self, name: str) -> tuple[str, str, None]:
        path = f"templates/{name}"
        try:
            return self.sources.read(path), str(self.sources.path(path)), None
        except FileNotFoundError as error:
            message = f"there is no {path}.{self.sources.upgrade_advice()}"
            raise jinja2.TemplateNotFound(name, message) from error

    def _row(self, **sizes: int) -> Kernel:
        """A size that is left out matches only the rows that do not ask for it."""
        for key in sizes.keys() - set(self.target.board.dimensions):
            raise InputError(unknown("size", key, self.target.board.dimensions))
        return next(
            row.config
            for row in self.table.rows
            if all(key in sizes and sizes[key] in span for key, span in row.when.items())
        )

    def _dispatch(self) -> Iterator[str]:
        """A Python function from a call's sizes to an index into `rows`."""
        yield f"def row_index({', '.join(self.target.board.dimensions)}):"
        for row in self.table.rows[:-1]:
            yield self.mark(f"    if {row.condition}:", row.place)
            yield f"        return {self.table.configs.index(row.config)}"
        yield f"    return {self.table.configs.index(self.table.rows[-1].config)}"

    def _summary(self) -> Iterator[str]:
        """For a submission's docstring, from which `diff` reads the rows back."""
        yield SUMMARY_HEADING
        for row in self.table.rows:
            for line in row.lines():
                yield self.mark(
                    line, row.note_place if line.lstrip().startswith("#") else row.place
                )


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
