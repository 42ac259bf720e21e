"""`fp4sub list`."""

from fp4sub.cli import options, output
from fp4sub.cli.subject import every_target, history_of


def list_boards(out: options.Out = options.OUT, as_json: options.Json = False) -> None:
    """Show the boards, their runners, their deadlines and the latest version of each.

    Example: fp4sub list
    """
    rows = [
        {
            "board": target.board.name,
            "leaderboard": target.leaderboard if target.listed else None,
            "gpu": target.runner,
            "deadline": str(target.board.deadline) if target.listed else None,
            "version": next((v.number for v in history_of(target, out).versions()), None),
        }
        for target in every_target()
    ]
    if as_json:
        output.print_json(rows)
        return
    table = output.table("Board", "Leaderboard", "GPU", "Deadline", right=["Version"])
    for row in rows:
        table.add_row(*(str(value or "-") for value in row.values()))
    output.console().print(table)
