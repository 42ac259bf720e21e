"""`fp4sub new`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from fp4sub.boards import Target, project, unknown_leaderboard
from fp4sub.cli import options, output
from fp4sub.cli.subject import stated_target
from fp4sub.errors import InputError
from fp4sub.files import write_atomically
from fp4sub.render.escaping import as_template
from fp4sub.sources import as_text, board_of, read_input, within_limit

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
_TABLE = """\
version: 1

# Move numbers here from the template. Each key lists its values, and the first is its default:
#     keys: {{stages: [4, 3, 5]}}
# The template then reads {{{{ row({example}).stages }}}}, and `fp4sub tune` tries the others.
keys: {{}}

{gpu}:
  shapes: # first match wins
    - {{}}
"""


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="For the board, in this folder.")],
    source: Annotated[
        Path, typer.Option("--from", metavar="FILE", help="The submission to make a template of.")
    ],
    board: options.FileBoard = None,
    gpu: options.GpuName = None,
    as_json: options.Json = False,
) -> None:
    """Make a board from your own submission, with a template and a table.

    Example: fp4sub new mine --from submission.py
    """
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a board. Use small letters, digits, _ and -.")
    table = f"configs/{name}.yaml"
    if taken := board_of(table):
        raise InputError(f"there is already a board {taken}. Choose another name.")
    content = read_input(source)
    as_text(content, source)  # which says what is wrong with any other encoding
    target = stated_target(source, content, board, gpu)
    if not isinstance(target, Target) or target.board.own_runner:
        raise InputError(f"{unknown_leaderboard(target.board.name)} A board takes a reference.")

    sizes = target.board.ranked[0].extents
    example = ", ".join(f"{key}={sizes[key]}" for key in target.board.dimensions)
    template = f"templates/boards/{name}.py.j2"
    files = {
        template: within_limit(as_template(content.decode()).encode(), template),
        table: _TABLE.format(gpu=target.gpu.name, example=example).encode(),
        project.definition_path(name): project.definition(target.board, target.runner).encode(),
    }
    if existing := [path for path in files if os.path.lexists(path)]:
        raise InputError(
            f"{existing[0]} is already here, and is left as it is. Choose another name."
        )
    for path, text in files.items():
        write_atomically(Path(path), text)
    if as_json:
        output.print_json({"board": name, "gpu": target.runner, "files": list(files)})
    else:
        print(*files, sep="\n")
        output.notice(f"Made {name}, for {target}. Try `fp4sub test {name}`.")
