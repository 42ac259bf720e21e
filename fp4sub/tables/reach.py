"""Which shapes get as far as a row, past the rows above it."""

import sys
from collections.abc import Iterator, Mapping, Sequence

from fp4sub.boards import Board, Shape
from fp4sub.boards.shapes import grouped
from fp4sub.tables.rows import Span, Table

Box = dict[str, range]  # for each of a board's dimensions, some of the sizes that it takes


def box_of(when: Mapping[str, Span], board: Board) -> Box:
    """The shapes that `when` matches."""
    box = {}
    for key in board.dimensions:
        span = when.get(key, Span())
        step = {"n": board.n_multiple, "k": board.k_multiple}.get(key, 1)
        last = sys.maxsize if span.max is None else span.max
        box[key] = range(max(span.min + -span.min % step, step), last - last % step + step, step)
    return box


def overlap(box: Box, other: Box) -> bool:
    for key, sizes in box.items():
        if sizes.stop <= other[key].start or other[key].stop <= sizes.start:
            return False
    return True


def unclaimed(box: Box, above: Sequence[Box]) -> Box | None:
    """Some part of `box` that none of `above` matches, if there is one."""
    pending = [(box, 0)]
    while pending:
        part, start = pending.pop()
        for index in range(start, len(above)):
            if overlap(part, above[index]):
                pending += ((piece, index + 1) for piece in _without(part, above[index]))
                break
        else:
            return part
    return None


def example_shapes(board: Board, table: Table) -> list[Shape]:
    """The board's shapes, and one for each configuration that serves none of them."""
    shapes = [*board.ranked, *board.tests]
    served = {table.row_for(shape).config for shape in shapes}
    boxes = [box_of(row.when, board) for row in table.rows]
    usual = board.ranked[-1].extents
    for index, row in enumerate(table.rows):
        if row.config not in served and (box := unclaimed(boxes[index], boxes[:index])):
            served.add(row.config)
            size = usual | {key: min(max(usual[key], box[key][0]), box[key][-1]) for key in box}
            shape = grouped([size["m"]] * size["g"], size["n"], size["k"])
            shapes.append(shape._replace(l=size["l"]))
    return shapes


def _without(box: Box, hole: Box) -> Iterator[Box]:
    """Along each dimension in turn, cut off what lies on either side of `hole`."""
    for key, taken in hole.items():
        start, stop, step = box[key].start, box[key].stop, taken.step
        for side in range(start, taken.start, step), range(taken.stop, stop, step):
            if side:
                yield box | {key: side}
        box = box | {key: range(max(start, taken.start), min(stop, taken.stop), step)}
