from hypothesis import given
from hypothesis import strategies as st

from fp4sub.extensions.lines import LineMap

# Ways to write lines of source, and for each line the row of the literal on which it stands.
LITERALS = [
    ('r"""same;\nsame;\n"""', [0, 1]),
    ('"""\\\nsame;\\nsame;\nsame;\n"""', [1, 1, 2]),
    ('"""sa\\\nme;\nsame;\n"""', [0, 2]),
    ("'same;\\n'  # é\n   'same;\\x0a'", [0, 1]),
    ('r"""same; \\\nsame; // \\n\n"""', [0, 1]),
]


@given(st.lists(st.sampled_from(LITERALS), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_a_line_of_a_literal_is_found_exactly_among_its_likes(pieces, newline):
    text, lines = "# same;\nsame;\nS = (\n", []
    for literal, rows in pieces:
        lines += [text.count("\n") + 1 + row for row in rows]
        text += f"{literal}\n"
    scope = {"same": None}
    exec(text := f"{text})", scope)
    found = LineMap(f"#include <first>\n{scope['S']}", text.replace("\n", newline))
    assert [found.line(number + 2) for number in range(len(lines))] == lines
    assert found.line(1) is None


def test_literals_that_share_lines_are_told_apart_in_any_order():
    text = 'A = """\na() {\n}\n"""\nB = """\nb() {\n}\n"""\n'
    found = LineMap("\nb() {\n}\n" + "\na() {\n}\n", text)
    assert [found.line(number) for number in (2, 3, 5, 6)] == [6, 7, 2, 3]


def test_assembled_text_is_found_by_likeness():
    text = 'N = 8\nS = f"""\nint a;\nint b[{N}] = {{}};\nint c;\n"""\n'
    found = LineMap("\nint a;\nint b[8] = {};\nint c;\n", text)
    assert [found.line(number) for number in (2, 3, 4)] == [3, 4, 5]
