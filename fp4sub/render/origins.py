"""Trace each line of a submission to the template or table that it came from.

The file is rendered a second time, with a mark at the end of every line of every source.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import jinja2.ext
from jinja2.lexer import Token, TokenStream

from fp4sub.render import Renderer, Submission
from fp4sub.sources import Sources

_MARK = re.compile(r"⟦\d+⟧")


def origins(submission: Submission, sources: Sources) -> dict[int, str]:
    """`file:line` for each line that is not blank. The render must be from `sources`."""
    tracer = _Tracer(submission.target, submission.table, sources)
    tracer.environment.bytecode_cache = None
    tracer.environment.add_extension(tracer.extension())
    lines = tracer.render().split("\n")
    if len(lines) != submission.text.count("\n") + 1:
        return {}  # a filter has reflowed the text
    marks = {number: _MARK.search(line) for number, line in enumerate(lines, 1)}
    return {n: tracer.places[m[0]] for n, m in marks.items() if m and m[0] in tracer.places}


class _Tracer(Renderer):
    places: dict[str, str]

    def extension(self) -> type[jinja2.ext.Extension]:
        self.places = {}
        mark, mark_lines = self.mark, self._mark_lines

        class Marks(jinja2.ext.Extension):
            def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
                previous = ""
                for token in stream:
                    text = token.value
                    if token.type == "data":
                        after_value = previous == "variable_end"
                        text = mark_lines(text, stream.filename or "", token.lineno, after_value)
                    yield token._replace(value=text)
                    previous = token.type
                if previous == "data" and text.rpartition("\n")[2].strip():  # no final newline
                    line = token.lineno + text.count("\n")
                    yield Token(line, "data", mark("", f"{stream.filename}:{line}"))

        return Marks

    def read(self, name: str) -> str:
        text, file = super().read(name), str(self.sources.path(f"templates/{name}"))
        return self._mark_lines(f"{text}\n", file, 1, after_value=False).removesuffix("\n")

    def mark(self, line: str, place: str) -> str:
        mark = f"⟦{len(self.places)}⟧"
        self.places[mark] = place.removeprefix(f"{Path.cwd()}/")
        return line + mark

    def _mark_lines(self, text: str, file: str, first: int, after_value: bool) -> str:
        *lines, unfinished = text.split("\n")
        for index, line in enumerate(lines):
            if line.strip() or (index == 0 and after_value):
                lines[index] = self.mark(line, f"{file}:{first + index}")
        return "\n".join([*lines, unfinished])
