"""Render mxfp4-mm, and run files in a child process, since the interpreter alters Triton."""

import tempfile
from dataclasses import replace
from pathlib import Path

from fp4sub import processes
from fp4sub.boards.mxfp4_mm import BOARD
from fp4sub.boards.shapes import single
from fp4sub.harness.jobs import DISTRIBUTIONS, Job
from fp4sub.kernels.kernel import spell
from fp4sub.render import render, render_table
from fp4sub.sources import Sources
from fp4sub.tables import Row, Table
from tests.kernels.rows import FIXED

MI355X, H100 = BOARD.target("MI355X"), BOARD.target("H100")


def rendered(target=MI355X, **settings):
    """The keywords act as `--set`."""
    return render(target, FIXED, {key: spell(value) for key, value in settings.items()}).text


def rendered_rows(rows, listed=(), target=MI355X):
    """From pairs of `when` and a configuration. Only `listed` shapes are prepared at import."""
    board = replace(BOARD, ranked=tuple(listed), tests=())
    table = Table(tuple(Row(when, config, "", "") for when, config in rows))
    return render_table(board.target(target.runner), table, Sources())


def edited(text, old, new):
    assert old in text
    return text.replace(old, new)


def reports(function, text, sizes=(), target=MI355X):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "submission.py")
        path.write_text(text)
        job = Job(path=path, target=target, shapes=tuple(single(*each) for each in sizes))
        return list(processes.run(function, job))


def failures(text, sizes, target=MI355X):
    """What `fp4sub test` finds wrong, on both kinds of input."""
    _, *verdicts = reports("fp4sub.harness.testing:test", text, sizes, target)
    assert len(verdicts) == len(sizes) * len(DISTRIBUTIONS)
    return [f"{each.shape}: {each.failure}" for each in verdicts if each.failure]
