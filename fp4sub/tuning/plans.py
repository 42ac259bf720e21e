"""What to tune, and where each search starts."""

from collections.abc import Iterator, Sequence

from fp4sub.boards import Target
from fp4sub.errors import InputError
from fp4sub.kernels import KERNELS, Kernel
from fp4sub.sources import Sources
from fp4sub.tables import Row, Table, load_table
from fp4sub.tuning.search import Plan


def plans_for(target: Target, specs: Sequence[str], sources: Sources) -> list[Plan]:
    """For the shapes given, or else the board's ranked ones."""
    table = load_table(target, sources, {})
    rivals = dict(_tables_by_kernel(target, sources))
    plans = []
    for shape in dict.fromkeys(map(target.board.shape, specs)) or target.board.ranked:
        incumbent = table.row_for(shape).config
        others = [rivals[name].row_for(shape).config for name in rivals if name != incumbent.name]
        plans.append(Plan(target, shape, (incumbent, *others)))
    return plans


def _tables_by_kernel(target: Target, sources: Sources) -> Iterator[tuple[str, Table]]:
    """As `--set kernel=NAME` gives it, or else a table of that kernel's defaults."""
    for name in target.board.kernels[target.gpu.name]:
        try:
            yield name, load_table(target, sources, {"kernel": name})
        except InputError:
            default: Kernel | None = KERNELS[name]().adjusted({}, target)
            if default:
                yield name, Table((Row({}, default, "", ""),))
