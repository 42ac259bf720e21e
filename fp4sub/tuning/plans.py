"""What to tune, and where each search starts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fp4sub.boards import Board, Shape, Target, find_board
from fp4sub.errors import InputError
from fp4sub.kernels import Kernel, kernel_class
from fp4sub.kernels.kernel import OwnKeys
from fp4sub.sources import Sources, read_text
from fp4sub.tables import Row, Table, load_table
from fp4sub.tuning.search import Plan


def plans_for(
    target: Target, specs: Sequence[str], sources: Sources, in_place: bool = False
) -> list[Plan]:
    """For the shapes given, or else the ranked ones: a plan each, or one for each row in use."""
    table = load_table(target, sources, {})
    rivals = dict(_tables_by_kernel(target, sources, table.own_keys))
    groups: dict[str | Shape, list[Shape]] = {}
    for shape in dict.fromkeys(map(target.board.shape, specs)) or target.board.ranked:
        groups.setdefault(table.row_for(shape).condition if in_place else shape, []).append(shape)

    plans = []
    for shapes in groups.values():
        row = table.row_for(shapes[0])
        others = (rivals[name].row_for(shapes[0]) for name in rivals if name != row.config.name)
        seeds = tuple(each.config for each in (row, *others))
        plans.append(Plan(target, tuple(shapes), seeds, row.condition if in_place else None))
    return plans


def read_shapes(path: Path) -> Iterator[tuple[Board, str]]:
    """From lines such as `gemm m: 64; n: 4096; k: 4096`. A `#` starts a comment."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if words := line.partition("#")[0].split():
            try:
                board, spec = find_board(words[0]), " ".join(words[1:])
                board.shape(spec)
            except InputError as error:
                raise InputError(f"{path}:{number}: {error}") from error
            yield board, spec


def _tables_by_kernel(
    target: Target, sources: Sources, keys: OwnKeys
) -> Iterator[tuple[str, Table]]:
    """As `--set kernel=NAME` gives it, or else a table of that kernel's defaults."""
    for name in target.board.kernels[target.gpu.name]:
        try:
            yield name, load_table(target, sources, {"kernel": name})
        except InputError:
            default: Kernel | None = kernel_class(name, keys)().adjusted({}, target)
            if default:
                yield name, Table((Row({}, default, "", ""),))
