"""A comparison on a terminal: coloured by syntax, with the changed words marked."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.syntax import Syntax
from rich.text import Text

from fp4sub.cli import diff_text
from fp4sub.cli.output import printable
from fp4sub.history.comparison import Comparison
from fp4sub.history.lines import Line, changed_words

MAX_COLOURED_LINES = 3_000  # later ones get only the colour of their sign
MAX_COLOURED_WIDTH = 500
PYTHON, CUDA, PROSE = "python", "cuda", "text"

SIGNS = {"-": Style(color="red"), "+": Style(color="green"), " ": Style()}
# Rows and words carry both colours, so that they read on a light terminal as on a dark one.
ROWS = {"-": Style.parse("#e6e6e6 on #3c1618"), "+": Style.parse("#e6e6e6 on #12301c")}
WORDS = {"-": Style.parse("bold #ffffff on #87262b"), "+": Style.parse("bold #ffffff on #1f6b37")}
HIGHLIGHTS = {  # by the kind of line; each group is named for its style
    "heading": "(?P<bold>.+)",
    "old": "(?P<red>.+)",
    "new": "(?P<green>.+)",
    "row": r"(?P<red>\S+) → (?P<green>[^\s,]+)",
    "time": "(?P<green>faster)|(?P<red>slower)|(?P<dim>within noise|noise unknown)",
}
DIM = Style(dim=True)

_STRING = re.compile(r"#.*|(\"\"\"|''')((?s:.*?))(?:\1|\Z)")
_GPU_CODE = re.compile(r"#\s*(include|define)|__(global|device)__|\bconstexpr\b|\bvoid\b")


def print_in_colour(comparison: Comparison, console: Console) -> None:
    for kind, line in diff_text.overview(comparison):
        text = Text(line)
        text.highlight_regex(HIGHLIGHTS.get(kind, ""))
        console.print(text, overflow="fold")
    console.print(Segments(_source(comparison, console)), end="", crop=False)


def _languages(lines: Sequence[str]) -> list[str]:
    """Of each line. One inside a triple-quoted string is CUDA or prose."""
    text = "\n".join(lines)
    found = [PYTHON] * len(lines)
    line = position = 0
    for string in _STRING.finditer(text):
        if count := (string[2] or "").count("\n"):
            line += text.count("\n", position, string.start())
            position = string.start()
            language = CUDA if _GPU_CODE.search(string[2]) else PROSE
            found[line + 1 : line + count + 1] = [language] * count
    return found


def _source(comparison: Comparison, console: Console) -> Iterator[Segment]:
    old, new = _languages(comparison.old.lines()), _languages(comparison.new.lines())
    digits = len(str(max(len(old), len(new))))
    room = max(console.width - digits - 3, 10)
    budget = MAX_COLOURED_LINES
    for part in comparison.source():
        if isinstance(part, str):
            yield from (Segment(f"{'':{digits + 3}}{part}", DIM), Segment.line())
            continue
        lines = [line._replace(text=printable(line.text).expandtabs(4)) for line in part]
        rich, plain = lines[:budget], lines[budget:]
        budget -= len(rich)
        texts = _colour(rich, [(old if line.sign == "-" else new)[line.row] for line in rich])
        _mark_words(rich, texts)
        for line, text in zip(rich, texts, strict=True):
            gutter = f"{line.row + 1:>{digits}} "
            for piece in text.divide(range(room, len(text), room)):
                yield from (Segment(gutter, DIM), Segment(f"{line.sign} ", SIGNS[line.sign]))
                if line.sign in ROWS:
                    piece.pad_right(room - cell_len(piece.plain))
                    piece.stylize_before(ROWS[line.sign])
                yield from (*piece.render(console), Segment.line())
                gutter = " " * len(gutter)
        for sign, index, code in plain:
            yield Segment(f"{index + 1:>{digits}} {sign} {code}", SIGNS[sign])
            yield Segment.line()


def _colour(lines: list[Line], languages: list[str]) -> list[Text]:
    texts: list[Text] = []
    runs = groupby(zip(lines, languages, strict=True), lambda pair: (pair[0].sign, pair[1]))
    for (_, language), run in runs:
        codes = [line.text for line, _ in run]
        if language == PROSE or max(map(len, codes)) > MAX_COLOURED_WIDTH:
            texts += map(Text, codes)
            continue
        code = "\n".join(codes) + "\n"
        coloured = Syntax("", language, theme="ansi_dark").highlight(code).split(allow_blank=True)
        for index, plain in enumerate(codes):
            # A lexer may drop or add a character, and then the plain line stands.
            intact = index < len(coloured) and coloured[index].plain == plain
            texts.append(coloured[index] if intact else Text(plain))
    return texts


def _mark_words(lines: list[Line], texts: list[Text]) -> None:
    """Pair each removed line with the next added line that resembles it."""
    runs = [list(run) for _, run in groupby(range(len(lines)), lambda index: lines[index].sign)]
    for removed, following in pairwise(runs):
        if (lines[removed[0]].sign, lines[following[0]].sign) != ("-", "+"):
            continue
        added = list(following)
        for old in removed:
            for offset, new in enumerate(added[:4]):
                if spans := changed_words(lines[old].text, lines[new].text):
                    for index, side in zip((old, new), spans, strict=True):
                        for start, stop in side:
                            texts[index].stylize(WORDS[lines[index].sign], start, stop)
                    del added[: offset + 1]
                    break
