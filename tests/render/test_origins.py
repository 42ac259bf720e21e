from pathlib import Path

import pytest

from fp4sub.cli.subject import every_target
from fp4sub.render import render
from fp4sub.render.origins import origins
from fp4sub.sources import Sources


@pytest.mark.parametrize("target", every_target(), ids=str)
def test_each_line_is_traced_to_the_one_that_it_came_from(target):
    submission = render(target, Sources(), {})
    places, lines = origins(submission, Sources()), submission.text.split("\n")
    for number, place in places.items():
        file, _, line = place.rpartition(":")
        source = Path(file).read_text().split("\n")[int(line) - 1]
        assert source == lines[number - 1] or "{" in source or file.endswith(".yaml"), place
    code = [n for n, line in enumerate(lines, 1) if line.rstrip().endswith((";", "{"))]
    untraced = [lines[number - 1] for number in code if number not in places]
    assert untraced == []
