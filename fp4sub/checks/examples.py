"""Shapes that make a submission compile all that it can."""

from fp4sub.boards import Board, Shape
from fp4sub.boards.shapes import grouped
from fp4sub.tables import Table
from fp4sub.tables.reach import box_of, unclaimed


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
