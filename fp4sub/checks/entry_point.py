"""Whether importing a file binds a `custom_kernel` that the runner can call.

It is a fault only if it is one whichever branches run.
"""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from fp4sub.checks.findings import Finding

ENTRY_POINT = "custom_kernel"

_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_SCOPES = *_DEFINITIONS, ast.Lambda, ast.comprehension
_AT_IMPORT = {  # the tests whose outcome is known
    "__name__ == '__main__'": False,
    "'__main__' == __name__": False,
    "__name__ != '__main__'": True,
    "TYPE_CHECKING": False,
    "typing.TYPE_CHECKING": False,
}

Bindings = set[Any]  # the definitions and values that a name may have


def check_entry_point(module: ast.Module, is_known_board: bool = True) -> Iterator[Finding]:
    bindings = _after(module.body, ENTRY_POINT, set())
    faults = {binding: _fault(_resolved(binding, module)) for binding in bindings}
    if not all(faults.values()):
        return
    if line := next(_dynamic_bindings(module), None):
        message = f"only running this line tells whether the file defines {ENTRY_POINT}."
        yield Finding("entry point", message, line, "notice")
    elif faults:
        first = min(faults, key=lambda binding: binding.lineno)
        message = f"the runner calls {ENTRY_POINT}(data), and this {faults[first]}."
        yield Finding("entry point", message, first.lineno)
    elif not is_known_board and not _has_similar_name(module):
        message = f"most leaderboards call {ENTRY_POINT}(data), which this file does not define."
        yield Finding("entry point", message, severity="notice")
    else:
        message = (
            f"nothing defines {ENTRY_POINT} when the runner imports the file. "
            f"Define {ENTRY_POINT}(data) at its top level."
        )
        yield Finding("entry point", message)


def _has_similar_name(module: ast.Module) -> bool:
    from difflib import get_close_matches

    names = {getattr(node, "name", None) or getattr(node, "id", "") for node in ast.walk(module)}
    return bool(get_close_matches(ENTRY_POINT, names, n=1, cutoff=0.7))


def imported_statements(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Each `if` whose outcome at import is known gives way to the branch that runs."""
    for statement in body:
        if isinstance(statement, ast.If) and (holds := _holds(statement.test)) is not None:
            yield from imported_statements(statement.body if holds else statement.orelse)
        else:
            yield statement


def _holds(test: ast.expr) -> bool | None:
    return bool(test.value) if isinstance(test, ast.Constant) else _AT_IMPORT.get(ast.unparse(test))


def _after(body: Sequence[ast.stmt], name: str, bindings: Bindings) -> Bindings:
    for statement in imported_statements(body):
        match statement:
            case ast.Delete(targets) if name in map(ast.unparse, targets):
                bindings = set()
            case ast.Assign([ast.Name(bound)], value) if bound == name:
                bindings = {value}
            case ast.AnnAssign(ast.Name(bound), _, value) if bound == name:
                bindings = {value} if value else bindings
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                bindings = {statement} if statement.name == name else bindings
            case _:
                bindings = bindings | set(_within(statement, name))
    return bindings


def _within(node: ast.AST, name: str) -> Iterator[ast.AST]:
    """What any part of a statement may bind to `name`."""
    parts = [node]
    for part in parts:
        match part:
            case ast.Name(bound, ast.Store()) | ast.MatchAs(_, bound) if bound == name:
                yield part
            case ast.alias(original, renamed) if (renamed or original) == name:
                yield part
            case ast.stmt() if part is not node:
                yield from _after([part], name, set())
            case _ if not isinstance(part, _SCOPES):
                parts += ast.iter_child_nodes(part)


def _resolved(binding: ast.AST, module: ast.Module) -> Any:
    """The definition behind `custom_kernel = other`, if there is just one."""
    if isinstance(binding, ast.Name) and isinstance(binding.ctx, ast.Load):
        earlier = [each for each in module.body if (each.end_lineno or 0) < binding.lineno]
        if len(others := _after(earlier, binding.id, set())) == 1:
            return others.pop()
    return binding


def _fault(binding: ast.AST) -> str | None:
    match binding:
        case ast.Constant() | ast.List() | ast.Tuple() | ast.Dict():
            return "is no function"
        case ast.AsyncFunctionDef(decorator_list=[]):
            return "returns a coroutine. Remove `async`"
        case ast.FunctionDef(args=takes, decorator_list=[]) | ast.Lambda(takes):
            positional = len(takes.posonlyargs) + len(takes.args)
            too_many = positional - len(takes.defaults) > 1 or None in takes.kw_defaults
            if too_many or not (positional or takes.vararg):
                return "does not take one positional argument. Take the tuple, and unpack it"
    return None


def _dynamic_bindings(module: ast.Module) -> Iterator[int]:
    """The lines that may bind the name in a way that the text does not show."""
    for node in ast.walk(module):
        match node:
            case ast.Call(ast.Name("exec" | "globals" | "vars" | "locals"), _):
                yield node.lineno
            case ast.Global(names) if ENTRY_POINT in names:
                yield node.lineno
            case ast.Attribute(_, name, ast.Store()) if name == ENTRY_POINT:
                yield node.lineno
            case ast.Call(ast.Name("setattr"), [_, ast.Constant(name), _]) if name == ENTRY_POINT:
                yield node.lineno
            case ast.FunctionDef("__getattr__") if node.col_offset == 0:
                yield node.lineno
