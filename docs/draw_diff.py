"""Draw docs/diff.svg from a real comparison: python docs/draw_diff.py"""

import io
import re
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI

from fp4sub.boards import find_board
from fp4sub.cli.diff_colour import print_in_colour
from fp4sub.history.comparison import Side, compare
from fp4sub.render import render, render_table
from fp4sub.sources import Sources
from fp4sub.tables import Table

target = find_board("gemm").target("B200")
old = render(target, Sources(), {})
row = old.table.row_for(target.board.ranked[0])
edited = replace(row, config=row.config.adjusted({"stages": row.config.stages - 1}, target))
table = Table(tuple(edited if each is row else each for each in old.table.rows))
new = render_table(target, table, Sources())

sides = Side("version 1", old.text.encode()), Side("the sources now", new.encode())
console = Console(record=True, width=108, file=io.StringIO(), color_system="truecolor")
print_in_colour(compare(*sides, target), console)
picture = console.export_svg(title="fp4sub diff gemm", theme=MONOKAI, unique_id="diff")
without_web_fonts = re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL)
Path(__file__).with_name("diff.svg").write_text(without_web_fonts, encoding="utf-8")
