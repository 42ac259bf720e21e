"""Shapes that make a submission compile all that it can."""

from itertools import product

from fp4sub.boards import Board, Shape
from fp4sub.boards.shapes import single
from fp4sub.tables import Table


def example_shapes(board: Board, table: Table) -> list[Shape]:
    """The board's shapes, and one for each configuration that serves none of them."""

    def sizes(key: str, multiple: int) -> list[int]:
        spans = [row.when[key] for row in table.rows if key in row.when]
        edges = {1, *(span.min for span in spans), *(span.max + 1 for span in spans if span.max)}
        rounded = sorted(-(-edge // multiple) * multiple for edge in edges if edge)
        return [board.ranked[-1].extents[key], *rounded]

    shapes = [*board.ranked, *board.tests]
    waiting = set(table.configs) - {table.row_for(shape).config for shape in shapes}
    for m, n, k in product(*map(sizes, "mnk", (1, board.n_multiple, board.k_multiple))):
        if not waiting:
            break
        if (config := table.row_for(single(m, n, k)).config) in waiting:
            waiting.remove(config)
            shapes.append(single(m, n, k))
    return shapes
