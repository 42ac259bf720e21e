"""Pack the tuner, the kernels and the templates into one file that runs without fp4sub."""

import ast
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from fp4sub.boards.project import definition_path
from fp4sub.render import raw_string
from fp4sub.sources import PACKAGED, Sources
from fp4sub.tuning.log import settings_of
from fp4sub.tuning.search import Plan

FRAME = "templates/sweep.py.j2"
_INSTALLED = Path(__file__).parents[2]
_ROOTS = (  # the modules that no import statement names
    "fp4sub.tuning.standalone",
    "fp4sub.tuning.worker",
    "fp4sub.kernels.own",
    "fp4sub.boards.{board}",
    "fp4sub.harness.problems.{board}",
)


def render_sweep(plans: Sequence[Plan], sources: Sources) -> str:
    """All of `plans` are for one target."""
    target = plans[0].target
    searches = [
        {
            "shapes": [*map(target.board.spec, shapes)],
            "seeds": [*map(settings_of, seeds)],
            "keys": seeds[0].own_keys,
            "row": row,
        }
        for _, shapes, seeds, row in plans
    ]
    files = {f"fp4sub/{name}": sources.read(name) for name in _templates(sources)}
    if target.board.problem:
        name = definition_path(target.board.name)
        files[f"fp4sub/{name}"] = sources.read(name)
    files |= _modules([name.format(board=target.board.module) for name in _ROOTS])
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"raw_string": raw_string, "quoted": json.dumps}
    return environment.from_string(sources.read(FRAME)).render(
        target=target, searches=json.dumps(searches, indent=2), files=sorted(files.items())
    )


def _templates(sources: Sources) -> set[str]:
    """The packaged ones, and the user's own."""
    paths = (
        path.relative_to(folder)
        for folder in (PACKAGED, sources.folder)
        for path in (folder / "templates").rglob("*")
        if path.is_file()
    )
    return {
        path.as_posix()
        for path in paths
        if not path.parts[1].startswith("sweep")
        and path.as_posix() not in sources.retired
        and not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


def _modules(names: list[str]) -> dict[str, str]:
    """By path, the text of these modules and of those of fp4sub that they import at the top."""
    found: dict[str, str] = {}
    for name in names:
        stem = name.replace(".", "/")
        for file in f"{stem}.py", f"{stem}/__init__.py":
            if file.startswith("fp4sub/") and file not in found and (_INSTALLED / file).is_file():
                found[file] = (_INSTALLED / file).read_text(encoding="utf-8")
                names += [name.rpartition(".")[0], *_imports(found[file])]
    return found


def _imports(text: str) -> Iterator[str]:
    for statement in ast.parse(text).body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield statement.module or ""
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)
