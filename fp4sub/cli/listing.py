"""`fp4sub list`."""

from fp4sub.boards import BOARDS
from fp4sub.cli import options, output


def list_boards(as_json: options.Json = False) -> None:
    """Show the boards, their runners and their deadlines.

    Example: fp4sub list
    """
    rows = [
        {
            "board": board.name,
            "leaderboard": target.leaderboard,
            "gpu": target.runner,
            "deadline": str(board.deadline),
        }
        for board in BOARDS
        for target in board.targets
    ]
    if as_json:
        output.print_json(rows)
        return
    table = output.table("Board", "Leaderboard", "GPU", "Deadline")
    for row in rows:
        table.add_row(*row.values())
    output.console().print(table)
