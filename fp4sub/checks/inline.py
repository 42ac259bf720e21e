"""Find what a submission passes to `load_inline`, without importing it.

Authors assemble their sources with f-strings, `replace` and small helpers. So the statements that
only compute text are evaluated: those with no import and no attribute but a few methods of
strings and containers, and an empty `os.environ`. A name that any other statement touches is
unknown from there on.
"""

import __future__

import ast
import builtins
import inspect
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

from fp4sub.checks.entry_point import ENTRY_POINT
from fp4sub.extensions.call import Extension, load_inline

Scope = dict[str, Any]
Function = ast.FunctionDef

MAX_CALL_DEPTH = 4
MAX_RANGE = 4096  # a longer loop computes data, not source
_PARAMETERS = list(inspect.signature(load_inline).parameters)[1:]
# A compiler can do without these. The others are known, or the call is not.
_DISPENSABLE = {"name", "extra_ldflags", "build_directory", "verbose", "with_cuda", "use_pch"}
_DISPENSABLE |= {"keep_intermediates"}
INDIRECT = "the use of load_inline"
_ARCH_LIST = "TORCH_CUDA_ARCH_LIST"
_MUTATORS = {"append", "extend", "insert", "pop", "remove", "update", "setdefault", "clear"}
_METHODS = _MUTATORS | {"replace", "format", "join", "strip", "lstrip", "rstrip", "split"}
_METHODS |= {"splitlines", "lower", "upper", "items", "keys", "values", "get", "dedent"}
_METHODS |= {"environ", "getenv"}
_BUILTINS = {"bool", "dict", "enumerate", "int", "len", "list", "map", "max", "min"}
_BUILTINS |= {"sorted", "str", "sum", "tuple", "zip"}
_IMPURE = (
    *(ast.Import, ast.ImportFrom, ast.While, ast.With, ast.Try, ast.ClassDef, ast.Global),
    ast.MatchClass,  # it reads attributes
)


class InlineCall(NamedTuple):
    line: int
    extension: Extension = Extension()
    unknown: str = ""  # what is only known at run time, if anything
    error: str = ""  # why torch would refuse the arguments


def find_inline_calls(text: str) -> list[InlineCall]:
    """The distinct calls in a file whose syntax is valid."""
    if "load_inline" not in text:
        return []
    with warnings.catch_warnings(action="ignore"):
        return _Reader(ast.parse(text.encode())).read()


class _Reader:
    def __init__(self, module: ast.Module) -> None:
        self.module = module
        nodes = self.nodes = list(ast.walk(module))
        aliases = (node for node in nodes if isinstance(node, ast.alias))
        self.loaders = {a.asname or a.name for a in aliases if a.name == "load_inline"}
        self.loaders.add("load_inline")
        self.builders: dict[str, Function] = {}  # the functions that lead to a build
        callees = {node: _callees(node) for node in nodes if isinstance(node, Function)}
        for _ in range(MAX_CALL_DEPTH):
            known = {*self.loaders, *self.builders}
            self.builders |= {f.name: f for f, names in callees.items() if names & known}
        self.calls: list[InlineCall] = []
        self.depth = 0
        self.environment: dict[str, str] = {}
        self.names_arch_list = _ARCH_LIST in _texts(nodes)
        self.globals: Scope = {
            "__name__": "submission",
            "os": SimpleNamespace(environ=self.environment, getenv=self.environment.get),
            "__builtins__": {name: getattr(builtins, name) for name in _BUILTINS},
            "range": _short_range,
            "textwrap": SimpleNamespace(dedent=textwrap.dedent),
        }

    def read(self) -> list[InlineCall]:
        self._run(self.module.body, self.globals)
        # Some files build on the first call. Start from the builders that no other one calls.
        called = {name for function in self.builders.values() for name in _callees(function)}
        called |= {_name(call.func) for call in self._builds_in(self.module)}
        for name, function in self.builders.items():
            if name not in called or name == ENTRY_POINT:
                self._enter(function, None, self.globals)
        return [*dict.fromkeys(self.calls), *self._indirect_calls()]

    def _indirect_calls(self) -> Iterator[InlineCall]:
        """Where `load_inline` is handed on, as to `partial`, its arguments cannot be followed."""
        callees = {node.func for node in self.nodes if isinstance(node, ast.Call)}
        for node in self.nodes:
            if isinstance(node, ast.expr) and _name(node) in self.loaders and node not in callees:
                yield InlineCall(node.lineno, unknown=INDIRECT)

    def _builds_in(self, node: ast.AST) -> Iterator[ast.Call]:
        """The calls that lead to a build, but for those in the bodies of functions."""
        if isinstance(node, ast.Call) and _name(node.func) in self.loaders | self.builders.keys():
            yield node
        if not isinstance(node, Function):
            for child in ast.iter_child_nodes(node):
                yield from self._builds_in(child)

    def _run(self, body: list[ast.stmt], scope: Scope) -> None:
        for statement in body:
            if any(self._builds_in(statement)):
                self._follow(statement, scope)
                continue
            try:
                _evaluate(statement, scope)
            except _UnknownError:
                _forget(statement, scope)
                if self.environment:
                    for variable in self.environment.keys() & _texts(ast.walk(statement)):
                        del self.environment[variable]

    def _follow(self, statement: ast.stmt, scope: Scope) -> None:
        """Go into a statement that builds something."""
        if isinstance(statement, ast.For):
            with suppress(_UnknownError, TypeError):
                for value in _evaluate(statement.iter, scope):
                    scope["<item>"] = value
                    item = ast.Name("<item>", ast.Load())
                    self._run([ast.Assign([statement.target], item), *statement.body], scope)
                return
            _forget(statement, scope)
        elif isinstance(statement, ast.If):
            with suppress(_UnknownError):
                holds = _evaluate(statement.test, scope)
                self._run(statement.body if holds else statement.orelse, scope)
                return
        for _, value in ast.iter_fields(statement):
            parts = value if isinstance(value, list) else [value]
            if parts and isinstance(parts[0], ast.stmt):
                self._run(parts, dict(scope))
                continue
            for part in parts:
                if isinstance(part, ast.ExceptHandler | ast.match_case):
                    self._run(part.body, dict(scope))
                elif isinstance(part, ast.AST):
                    for call in self._builds_in(part):
                        self._call(call, scope)
        _forget(statement, scope)

    def _call(self, call: ast.Call, scope: Scope) -> None:
        if _name(call.func) in self.loaders:
            self.calls.append(self._inline_call(call, scope))
        elif self.depth < MAX_CALL_DEPTH:
            self._enter(self.builders[_name(call.func)], call, scope)

    def _inline_call(self, call: ast.Call, scope: Scope) -> InlineCall:
        values: dict[str, Any] = {}
        for name, node in _arguments(call, _PARAMETERS).items():
            try:
                if isinstance(node, ast.Starred):
                    raise _UnknownError
                value = _evaluate(node, scope)
                values |= value if name == "**" else {name: value}
            except (_UnknownError, TypeError, ValueError):
                if name not in _DISPENSABLE or isinstance(node, ast.Starred):
                    return InlineCall(call.lineno, unknown=f"the value of {name}")
                values[name] = None
        try:
            extension = load_inline(self.environment, **values)
        except (TypeError, ValueError) as error:
            return InlineCall(call.lineno, error=f"torch refuses these arguments: {error}.")
        if self.names_arch_list and not extension.arch_list and extension.torch_adds_architectures:
            return InlineCall(call.lineno, unknown=f"the value of {_ARCH_LIST}")
        return InlineCall(call.lineno, extension)

    def _enter(self, function: Function, call: ast.Call | None, scope: Scope) -> None:
        signature = function.args
        names = [argument.arg for argument in (*signature.posonlyargs, *signature.args)]
        given = dict(zip(reversed(names), reversed(signature.defaults), strict=False))
        if call:
            given |= _arguments(call, names)
        local = dict(self.globals)
        _forget(signature, local)
        for name, value in given.items():
            with suppress(_UnknownError):
                local[name] = _evaluate(value, scope)
        self.depth += 1
        self._run(function.body, local)
        self.depth -= 1


class _UnknownError(Exception):
    """The value depends on more than the file's text."""


def _short_range(*bounds: int) -> range:
    if len(numbers := range(*bounds)) > MAX_RANGE:
        raise _UnknownError
    return numbers


def _evaluate(node: ast.stmt | ast.expr, scope: Scope) -> Any:
    for part in ast.walk(node):
        if isinstance(part, _IMPURE) or (
            isinstance(part, ast.Attribute) and part.attr not in _METHODS
        ):
            raise _UnknownError
    tree = ast.Expression(node) if isinstance(node, ast.expr) else ast.Module([node], [])
    mode = "eval" if isinstance(node, ast.expr) else "exec"
    try:
        flags = __future__.annotations.compiler_flag
        return eval(compile(ast.fix_missing_locations(tree), "<submission>", mode, flags), scope)
    except Exception as error:
        raise _UnknownError from error


def _forget(root: ast.AST, scope: Scope) -> None:
    """Drop every name that `root` may bind or change. A function may, whenever it is called."""
    bound, changed = set(), set()
    for node in ast.walk(root):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.MatchAs(_, str(name)):
                bound.add(name)
            case ast.Subscript(ast.Name(name), _, ast.Store()):
                changed.add(name)
            case ast.Attribute(ast.Name(name), method) if method in _MUTATORS:
                changed.add(name)
    lost = bound | changed
    if isinstance(root, Function):
        shared = (node.names for node in ast.walk(root) if isinstance(node, ast.Global))
        lost = (changed - bound).union([root.name], *shared)
    for name in lost:
        scope.pop(name, None)


def _name(node: ast.expr) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


def _texts(nodes: Iterable[ast.AST]) -> set[object]:
    return {node.value for node in nodes if isinstance(node, ast.Constant)}


def _callees(function: Function) -> set[str]:
    return {_name(node.func) for node in ast.walk(function) if isinstance(node, ast.Call)}


def _arguments(call: ast.Call, names: Sequence[str]) -> dict[str, ast.expr]:
    """By name. What `**` unpacks goes under that name."""
    keywords = {keyword.arg or "**": keyword.value for keyword in call.keywords}
    return dict(zip(names, call.args, strict=False)) | keywords
