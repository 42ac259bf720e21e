"""A project's own boards: each is a kernel of the user's for the problem of one of ours."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fp4sub.boards.board import Board
from fp4sub.boards.gpus import GPUS
from fp4sub.errors import InputError

VERSION = 1
OWN_KERNEL = "own"


def definition_path(name: str) -> str:
    return f"boards/{name}/board.json"


def definition(problem: Board, runner: str) -> str:
    fields = {"version": VERSION, "problem": problem.name, "runner": runner}
    return json.dumps(fields, indent=2) + "\n"


def definitions() -> dict[str, Path]:
    """By name: those in the current folder, and any that a sweep has brought along."""
    roots = Path(__file__).parents[1], Path()
    return {path.parent.name: path for root in roots for path in root.glob(definition_path("*"))}


def read_board(path: Path, problems: Mapping[str, Board]) -> Board:
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] != VERSION:
            raise InputError(f"{path} has version {fields['version']}, which needs a newer fp4sub.")
        base = problems[fields["problem"]]
        runner = base.runner(fields["runner"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        wanted = "a version, one of fp4sub's boards as its problem, and a runner"
        raise InputError(f"cannot read {path} ({error!r}). It is JSON with {wanted}.") from error
    kernels: dict[str, tuple[str, ...]] = {GPUS[runner].name: (OWN_KERNEL,)}
    return replace(
        base, name=path.parent.name, problem=base.name, own_runner=runner, kernels=kernels
    )
