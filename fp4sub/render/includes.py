"""Join C++ headers into one source, as the preprocessor would, but keeping it readable."""

import posixpath
import re
from collections.abc import Callable, Mapping
from enum import Enum, auto

from fp4sub.errors import InputError
from fp4sub.sources import MAX_FILE_BYTES
from fp4sub.tables.rows import LINE_WIDTH

_DIRECTIVE = re.compile(r'\s*#\s*(\w+)\s*("[^"]+"|<[^>]+>|\w*)')
_COMMENT_OR_STRING = re.compile(r'//.*|"(?:\\.|[^"\\])*"|/\*.*?(?:\*/|(?P<open>$))')
_ONCE = re.compile(r"^\s*#\s*pragma\s+once\b", re.MULTILINE)


def inline_includes(text: str, read: Callable[[str], str], macros: Mapping[str, bool]) -> str:
    """Inline the quoted includes that `read` has, and settle each `#ifdef` on one of `macros`.

    A header is looked for beside the one that includes it, and then from the root.
    """
    inliner = _Inliner(read, macros)
    inliner.add(text, "")
    return "\n".join(inliner.lines)


class _Branch(Enum):
    TAKEN = auto()
    NOT_YET = auto()
    PASSED = auto()  # an earlier one was taken
    UNKNOWN = auto()  # the compiler decides


class _Inliner:
    def __init__(self, read: Callable[[str], str], macros: Mapping[str, bool]) -> None:
        self.lines: list[str] = []
        self._read, self._macros = read, macros
        self._included: set[str] = set()
        self._open: list[str] = []
        self._branches: list[_Branch] = []
        self._titled = ""
        self._size = 0

    def add(self, text: str, name: str) -> None:
        self._size += len(text)
        if self._size > MAX_FILE_BYTES:
            raise InputError(
                f"with {name}, the headers pass the limit of {MAX_FILE_BYTES:,} bytes."
            )
        in_comment = False
        for line in text.split("\n"):
            directive = None if in_comment else _DIRECTIVE.match(line)
            if in_comment or "/*" in line:
                code = f"/*{line}" if in_comment else line
                in_comment = any(m["open"] is not None for m in _COMMENT_OR_STRING.finditer(code))
            if directive and directive[1] == "elif" and self._branches[-1:] == [_Branch.NOT_YET]:
                self._branches[-1] = _Branch.UNKNOWN
                line = line.replace("elif", "if", 1)
            elif directive and self._settles(*directive.groups()):
                continue
            if _Branch.NOT_YET in self._branches or _Branch.PASSED in self._branches:
                continue
            if directive and directive[1] == "include":
                self._include(directive[2], line, name)
            elif not directive or directive.groups() != ("pragma", "once"):
                self._write(line, name)

    def _settles(self, directive: str, macro: str) -> bool:
        """Follow a conditional. True if it is about one of the known macros."""
        if directive in ("if", "ifdef", "ifndef"):
            branch = _Branch.UNKNOWN
            if directive != "if" and macro in self._macros:
                holds = self._macros[macro] == (directive == "ifdef")
                branch = _Branch.TAKEN if holds else _Branch.NOT_YET
            self._branches.append(branch)
        elif directive == "endif" and self._branches:
            branch = self._branches.pop()
        elif directive in ("else", "elif") and self._branches:
            branch = self._branches[-1]
            if branch != _Branch.UNKNOWN:
                self._branches[-1] = _Branch.TAKEN if branch == _Branch.NOT_YET else _Branch.PASSED
        else:
            return False
        return branch != _Branch.UNKNOWN

    def _include(self, operand: str, line: str, includer: str) -> None:
        name, text = self._find(operand, includer)
        if name in self._included or name in self._open:
            return
        is_certain = _Branch.UNKNOWN not in self._branches
        is_once = operand.startswith("<") if text is None else bool(_ONCE.search(text))
        if is_once and is_certain:
            self._included.add(name)
        if text is None:
            self.lines.append(line)
            return
        guard = "FP4_" + re.sub(r"\W", "_", name.upper())
        if is_once and (not is_certain or f"#define {guard}" in self.lines):
            text = f"#ifndef {guard}\n#define {guard}\n{text}\n#endif"
        self._open.append(name)
        self.add(text, name)
        self._open.pop()

    def _find(self, operand: str, includer: str) -> tuple[str, str | None]:
        if operand.startswith('"'):
            for folder in posixpath.dirname(includer), "":
                name = posixpath.normpath(posixpath.join(folder, operand[1:-1]))
                if name in self._included:
                    return name, None
                try:
                    if not name.startswith(("/", "../")):
                        return name, self._read(name)
                except FileNotFoundError:
                    continue
        return operand, None

    def _write(self, line: str, name: str) -> None:
        follows_blank = bool(self.lines) and not self.lines[-1]
        if line.strip() and name != self._titled:
            self._titled = name
            if name:
                title = "// " + f"---- {name} ".ljust(LINE_WIDTH - 3, "-")
                self.lines += [title, ""] if follows_blank else ["", title, ""]
        if line or not follows_blank:
            self.lines.append(line)
