"""Imports of the user's own modules. A runner is sent the one file, and nothing beside it."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

from fp4sub.boards import Destination
from fp4sub.checks.entry_point import imported_statements
from fp4sub.checks.findings import Finding, only_here

# A user's file may well share its name with one of these.
_ON_THE_RUNNER = {
    *("task", "utils", "reference", "eval"),
    *("torch", "triton", "numpy", "cutlass", "cuda", "helion", "tinygrad", "nvmath", "aiter"),
    *sys.stdlib_module_names,
}


def check_imports(
    module: ast.Module, folder: Path, target: Destination | None
) -> Iterator[Finding]:
    """Only the imports that always run, so none in a function or a `try`."""
    for statement in imported_statements(module.body):
        names = []
        if isinstance(statement, ast.Import):
            names = [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.level:
            message = "the file is imported outside any package, so a relative import fails."
            yield Finding("imports", message, statement.lineno)
        elif isinstance(statement, ast.ImportFrom):
            names = [statement.module or ""]
        for name in names:
            stem = folder.joinpath(*name.split("."))
            is_local = stem.with_suffix(".py").is_file() or (stem / "__init__.py").is_file()
            if is_local and name.partition(".")[0] not in _ON_THE_RUNNER:
                remedy = "Put its code in this file."
                yield only_here("imports", f"the module {name}", remedy, statement.lineno, target)
