from dataclasses import replace

import pytest

from fp4sub.boards import find_board
from fp4sub.history.table_changes import table_changes
from fp4sub.render import render
from fp4sub.sources import Sources

TARGET = find_board("gemm").target("B200")
ROWS = [
    """{when: {n: 4096}, stages: 3, note: 'tried: {a, "b"} # \\ and more'}""",
    "{when: {m: {min: 2, max: 8}, k: {min: 512}}, stages: 2}",
    "{when: {m: {max: 1}}, stages: 2}",
    "{stages: 4}",
]


@pytest.fixture
def rendered(tmp_path):
    (tmp_path / "configs").mkdir()

    def submission(rows, heading="shapes:"):
        section = "\n  ".join([*heading.splitlines(), *(f"- {row}" for row in rows)])
        (tmp_path / "configs/gemm.yaml").write_text(f"version: 1\nB200:\n  {section}")
        return render(TARGET, Sources(tmp_path), {})

    return submission


@pytest.mark.parametrize(
    ("rows", "changes"),
    [
        ([ROWS[0].replace("tried", "kept"), *ROWS[1:]], []),
        ([ROWS[0].replace("3", "2"), *ROWS[1:]], ["128×4096×7168: stages 3 → 2"]),
        (
            [ROWS[0], ROWS[1].replace("stages: 2", "stages: 3"), *ROWS[2:]],
            ["where 2 <= m <= 8 and k >= 512: stages 2 → 3"],
        ),
        ([*ROWS[:2], ROWS[3]], ["where m <= 1: row removed"]),
        ([ROWS[2], *ROWS[:2], ROWS[3]], ["the rows: in another order"]),
    ],
)
def test_changes_are_read_from_the_two_files(rendered, rows, changes):
    old, new = (rendered(side).text.splitlines() for side in (ROWS, rows))
    assert [str(change) for change in table_changes(old, new, TARGET.board)] == changes


def test_the_rows_in_a_file_can_be_pasted_into_a_table(rendered):
    table = rendered(ROWS).table
    pasted = rendered(
        [], "\n".join(["shapes:", *(line for row in table.rows for line in row.lines())])
    ).table
    assert [replace(row, note="", place="") for row in table.rows] == [
        replace(row, place="") for row in pasted.rows
    ]


@pytest.mark.parametrize("other", [[], ["shapes:", "  - {when: ["], ["shapes:", "  - 7"]])
def test_a_file_without_rows_that_can_be_read_gives_no_changes(rendered, other):
    assert table_changes(other, rendered(ROWS).text.splitlines(), TARGET.board) == []
