"""Parse the PTX that nvcc emits. ptxas has already accepted it, so this checks nothing."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from fp4sub.emulator.reports import UnsupportedError

_COMMENT = re.compile(r'//[^\n]*|/\*.*?\*/|("[^"\n]*")', re.DOTALL)
_HEADER = re.compile(r"\.(entry|func)\s*(?:\(([^)]*)\))?\s*([\w$]+)\s*(?:\(([^)]*)\))?([^{;]*)\{")
_STATEMENT = re.compile(r"\s*(?:([{}])|\.loc\s([^\n]*)|([\w$%]+)\s*:(?!:)|([^;]*);)")
_INSTRUCTION = re.compile(r"(?:@\s*(!?\s*[\w$%]+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\s*(\[[^\]]*\]|\{[^}]*\}|\([\w$%#,\s]*\)(?=\s*(?:,|$))|[^,]+)")
_VARIABLE = re.compile(
    r"(\.extern\s+)?\.(global|const|shared|local|param)\s+((?:\.[\w:()]+\s*(?:\d+\s+)?)+)"
    r"([\w$%]+)((?:\[\d*\])*)(?:\s*=\s*([^;]*))?"
)
_NAME = re.compile(r"(?<![\w$%.])[A-Za-z_$%][\w$]*")


class Variable(NamedTuple):
    name: str
    space: str
    alignment: int
    element: str  # a type
    size: int  # in bytes; 0 for dynamic shared memory
    initial: str | None
    is_pointer: bool


@dataclass
class Instruction:
    """An operand is a list of atoms: one for a scalar, and base then offset for an address."""

    opcode: str
    operands: list[list[str]]
    guard: str | None  # with a ! if it is negated
    lines: tuple[int, ...]  # in the CUDA source, from the kernel down to the innermost function


@dataclass
class Function:
    """Names declared inside end in #scope, since inline assembly repeats them."""

    name: str
    results: list[Variable]
    parameters: list[Variable]
    directives: dict[str, list[int]]
    variables: dict[str, Variable] = field(default_factory=dict)
    body: list[Instruction | str] = field(default_factory=list)  # a string is a label
    jump_tables: dict[str, list[str]] = field(default_factory=dict)


class Module:
    """Finds the functions at once, and parses each when it is asked for."""

    def __init__(self, text: str, source_name: str) -> None:
        self.text = text
        code = _COMMENT.sub(lambda match: match[1] or "", text)
        files = re.findall(r'\.file\s+(\d+)\s+"([^"]*)"', code)
        self._source_files = {number for number, path in files if path.endswith(source_name)}
        self.functions: dict[str, tuple[re.Match[str], str]] = {}  # headers and bodies
        outside, position = [], 0
        while header := _HEADER.search(code, position):
            outside.append(code[position : header.start()])
            position = closing_brace(code, header.end())
            self.functions[header[3]] = header, code[header.end() : position]
        outside.append(code[position:].partition(".section")[0])
        self.variables = {variable.name: variable for variable in _variables("".join(outside))}

    def function(self, name: str) -> Function:
        header, body = self.functions[name]
        directives = {
            key: [int(number) for number in re.findall(r"\d+", values)]
            for key, values in re.findall(r"\.(\w+)([\d,\s]*)", header[5])
        }
        results, parameters = (list(_variables(text or "")) for text in (header[2], header[4]))
        function = Function(name, results, parameters, directives)
        _parse_body(body, function, _Locator(self._source_files))
        return function

    def source_lines(self, ptx_line: int) -> tuple[int, ...]:
        """As in `Instruction.lines`, for a line of the text."""
        locator = _Locator(self._source_files)
        for line in self.text.split("\n")[:ptx_line]:
            if location := re.match(r"\s*\.loc\s(.*)", line):
                locator.move(location[1])
        return locator.lines


def closing_brace(code: str, start: int) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    return len(code)


def _variables(text: str) -> Iterator[Variable]:
    for extern, space, attributes, name, dimensions, initial in _VARIABLE.findall(text):
        element = re.findall(r"\.([bsuf]\d+)\b", attributes)[0]
        vector = re.search(r"\.v(\d)", attributes)
        size = int(element[1:]) // 8 * (int(vector[1]) if vector else 1)
        # After .ptr, an alignment is that of what the parameter points to.
        aligned = re.search(r"\.align\s+(\d+)", attributes.partition(".ptr")[0])
        alignment = int(aligned[1]) if aligned else size
        for length in re.findall(r"\[(\d*)\]", dimensions):
            size *= int(length or 0)
        size = 0 if extern else size
        yield Variable(name, space, alignment, element, size, initial or None, ".ptr" in attributes)


@dataclass
class _Scope:
    suffix: str
    parent: "_Scope | None"
    names: set[str] = field(default_factory=set)
    numbered: set[str] = field(default_factory=set)  # %r for `.reg .b32 %r<8>`
    wide: set[str] = field(default_factory=set)  # .b128, which become two registers

    def qualify(self, match: re.Match[str]) -> str:
        name = match[0]
        stem = name.rstrip("0123456789")
        if name not in self.names and (stem == name or stem not in self.numbered):
            return self.parent.qualify(match) if self.parent else name
        if name in self.wide or stem in self.wide:
            return f"{name}{self.suffix}|{name}{self.suffix}'"
        return name + self.suffix


class _Locator:
    """Follows .loc directives, each of which names only the place that it is inlined at."""

    def __init__(self, source_files: set[str]) -> None:
        self.lines: tuple[int, ...] = ()
        self._source_files = source_files
        self._callers: dict[tuple[str, ...], tuple[int, ...]] = {}

    def move(self, location: str) -> None:
        here, _, inlined = location.partition(",")
        file, line, _ = place = tuple(here.split())
        lines = self._callers.get(tuple(inlined.partition("inlined_at")[2].split()), ())
        if file in self._source_files and line != "0":
            lines += (int(line),)
        self._callers[place] = lines
        self.lines = lines or self.lines


def _parse_body(body: str, function: Function, locator: _Locator) -> None:
    scope = _Scope(f"#{function.name}", None)
    # A label can be used before it is declared, so names are looked up afterwards.
    statements: list[tuple[_Scope, tuple[int, ...], str, str]] = []
    for number, (brace, location, label, statement) in enumerate(_STATEMENT.findall(body)):
        if brace == "{":
            scope = _Scope(f"#{number}{function.name}", scope)
        elif brace:
            scope = scope.parent or scope
        elif location:
            locator.move(location)
        elif label:
            scope.names.add(label)
            statements.append((scope, locator.lines, label, ""))
        elif statement.startswith(".") and not statement.startswith(".branchtargets"):
            _declare(statement, scope, function)
        elif statement:
            statements.append((scope, locator.lines, "", statement))

    code = function.body
    for scope, lines, label, statement in statements:
        if label:
            code.append(label + scope.suffix)
        elif statement.startswith(".branchtargets"):
            targets = _NAME.sub(scope.qualify, statement.split(maxsplit=1)[1])
            function.jump_tables[str(code.pop())] = _atoms(targets)
        else:
            code.append(_instruction(statement, scope, lines))


def _declare(statement: str, scope: _Scope, function: Function) -> None:
    if registers := re.match(r"\.reg\s*((?:\.\w+\s*)+)(.*)", statement, re.DOTALL):
        for name, count in re.findall(r"([\w$%]+)\s*(<\s*\d+\s*>)?", registers[2]):
            (scope.numbered if count else scope.names).add(name)
            if "b128" in registers[1]:
                scope.wide.add(name)
    for variable in _variables(statement):
        scope.names.add(variable.name)
        function.variables[variable.name + scope.suffix] = variable


def _instruction(statement: str, scope: _Scope, lines: tuple[int, ...]) -> Instruction:
    match = _INSTRUCTION.match(statement)
    if not match:
        raise UnsupportedError(f"the statement {statement!r}")
    guard = match[1] and _NAME.sub(scope.qualify, "".join(match[1].split()))
    operands = []
    for text in _OPERAND.findall(_NAME.sub(scope.qualify, match[3])):
        if text.startswith("["):
            address, *coordinates = _atoms(text[1:-1])
            base, _, offset = address.partition("+")
            operands.append([base, offset or "0", *coordinates])
        else:
            operands.append(_atoms(text[1:-1] if re.fullmatch(r"\([^(|+*]*\)", text) else text))
    return Instruction(match[2], operands, guard, lines)


def _atoms(text: str) -> list[str]:
    """A | parts two results, as in `p|q`, unless it is an operator among constants."""
    return [atom for atom in re.split(r"[,{}]|\|(?=[A-Za-z_$%])", "".join(text.split())) if atom]


def is_literal(atom: str) -> bool:
    return atom[0] in "0123456789-~(." or atom == "WARP_SZ"


@cache
def literal_bits(atom: str, is_double: bool = False) -> int:
    """The 64 bits of a number or a constant expression."""
    if re.fullmatch("0[fF][0-9a-fA-F]{8}", atom):
        return int(atom[2:], 16)
    if not re.fullmatch("0[dD][0-9a-fA-F]{16}", atom):
        value = _constant(atom)
    elif is_double:
        return int(atom[2:], 16)
    else:
        value = struct.unpack(">d", bytes.fromhex(atom[2:]))[0]
    if isinstance(value, float):
        return int.from_bytes(struct.pack(">d" if is_double else ">f", value))
    return int(value) % 2**64


def _constant(atom: str) -> Any:
    """Python reads these numbers and operators as PTX does."""
    python = re.sub(r"\b0(?=\d)", "0o", atom.replace("WARP_SZ", "32").replace("U", ""))
    if re.fullmatch(r"(?:[\da-fA-FoxX.+*&|~()-]|<<|>>)+", python):
        with suppress(SyntaxError, NameError, TypeError):
            return eval(python, {"__builtins__": {}})
    raise UnsupportedError(f"the constant {atom}")
