"""`fp4sub tune`."""

from pathlib import Path
from typing import Annotated

import typer

from fp4sub.boards import every_board, find_board
from fp4sub.cli import options, output
from fp4sub.cli.subject import mention_overrides
from fp4sub.errors import InputError, MissingError, SubmissionError
from fp4sub.sources import Sources
from fp4sub.toolchain import local_gpu
from fp4sub.tuning import session
from fp4sub.tuning.apply import apply, read_finals
from fp4sub.tuning.log import Final
from fp4sub.tuning.plans import plans_for, read_shapes

LOG = "tuning.log"


def tune(
    board: options.OptionalBoard = None,
    everything: options.Everything = False,
    shapes: options.Shapes = None,
    shape_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="More shapes: on each line, a board and a shape."),
    ] = None,
    in_place: options.InPlace = False,
    budget: Annotated[
        float | None,
        typer.Option(min=1, metavar="SECONDS", help="For everything. By default, 30 a shape."),
    ] = None,
    log: Annotated[
        Path | None,
        typer.Option("--apply", metavar="LOG", help="Merge what a sweep found; needs no GPU."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Apply a log even if it is from other templates.")
    ] = False,
    out: options.Out = options.OUT,
    as_json: options.Json = False,
) -> None:
    """Search for faster rows on the local GPU, and write the winners into the table.

    Example: fp4sub tune gemm --shape 'm: 64; n: 4096; k: 4096' --budget 60
    """
    if log:
        if shapes or shape_file or in_place or budget:
            raise InputError(
                "--apply searches nothing, so it takes no shapes, --in-place or --budget."
            )
        finals = [f for f in read_finals(log) if not board or f.board == find_board(board).name]
        if not finals:
            raise InputError(f"{log} holds no finished search of {board}.")
    elif force:
        raise InputError("--force goes only with --apply.")
    else:
        options.one_board_or_all(board, everything, shapes)
        finals = _search(_specs(board, shapes or [], shape_file), in_place, budget, out / LOG)

    if not as_json:
        for final in finals:
            print(output.printable(session.describe(final)), flush=True)
    changes = apply(finals, check_templates=bool(log) and not force)
    if as_json:
        results = [vars(final) | {"winner": final.winner} for final in finals]
        output.print_json({"rows": results, "changes": changes})
    else:
        print(*map(output.printable, changes), sep="\n")
    if not all(final.winner.rounds for final in finals):
        raise typer.Exit(SubmissionError.exit_status)


def _specs(board: str | None, shapes: list[str], file: Path | None) -> dict[str, list[str]]:
    """The shapes to tune, by board. An empty list stands for the ranked ones."""
    specs = {each.name: list(shapes) for each in ([find_board(board)] if board else every_board())}
    if file is None:
        return specs
    for listed, spec in read_shapes(file):
        if listed.name in specs:
            specs[listed.name].append(spec)
    if not any(specs.values()):
        raise InputError(f"{file} has no shape of {board or 'any board'}.")
    return {name: listed for name, listed in specs.items() if listed}


def _search(
    specs: dict[str, list[str]], in_place: bool, budget: float | None, log: Path
) -> list[Final]:
    boards, gpu, sources = map(find_board, specs), local_gpu(), Sources()
    targets = [each.target(gpu.name) for each in boards if gpu and gpu.name in each.kernels]
    if not targets:
        name = next(iter(specs)) if len(specs) == 1 else "BOARD"
        raise MissingError(
            f"this machine has no suitable GPU. To tune on another, `fp4sub render {name} --gpu "
            "GPU --sweep` writes a file to run there with python, and `fp4sub tune --apply LOG` "
            "merges what it prints."
        )
    plans = []
    for target in targets:
        plans += plans_for(target, specs[target.board.name], sources, in_place)
    mention_overrides(sources)
    try:
        return session.tune(plans, sources, log, budget)
    except KeyboardInterrupt:
        output.notice(f"The results so far are in {log}. The same command resumes from them.")
        raise
