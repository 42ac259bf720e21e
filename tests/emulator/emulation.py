"""Run submissions in the emulator within the test's own process, which spares importing torch."""

import tempfile
from functools import cache
from pathlib import Path

import torch

from fp4sub.boards import find_board
from fp4sub.harness.emulated import EmulatedB200
from fp4sub.harness.jobs import Job
from fp4sub.harness.problems import problem_for
from fp4sub.harness.testing import Tester
from fp4sub.kernels.kernel import spell
from fp4sub.render import render, render_table
from fp4sub.sources import Sources
from fp4sub.tables import Row, Table

# Its idle threads spin, which starves the other tests that run at the same time.
torch.set_num_threads(1)


def rendered(board, **settings):
    """The text of a board's B200 submission. The keywords act as `--set`."""
    spelled = {key: spell(value) for key, value in settings.items()}
    return render(find_board(board).target("B200"), Sources(), spelled).text


def with_one_row(board, config):
    """The same, for a table in which `config` serves every shape."""
    table = Table((Row({}, config, note="", place="a test"),))
    return render_table(find_board(board).target("B200"), table, Sources())


def replaced(text, old, new):
    assert old in text, f"the templates no longer have {old!r}"
    return text.replace(old, new, 1)


@cache
def shipped(board):
    return Emulated(board, rendered(board))


class Emulated:
    """One submission, imported. A shape is a `Shape` or its spec."""

    def __init__(self, board, text):
        self.board = find_board(board)
        self._folder = tempfile.TemporaryDirectory()
        self.path = Path(self._folder.name, "submission.py")
        self.path.write_text(text)
        self.backend = EmulatedB200()
        self.backend.load(self.path)

    def call(self, shape, schedule=None, distribution="board"):
        """One call, whose values nobody checks."""
        rng = torch.Generator().manual_seed(0)
        data = problem_for(self.board).generate(self._shape(shape), distribution, rng)
        return self.backend.call(data, schedule)

    def counts(self, shape):
        call = self.call(shape)
        assert not call.failure, call.failure
        return call.counts

    def failure(self, shape, stress=False):
        """The first verdict of `fp4sub test` that is no pass. `stress` adds only the schedules."""
        job = Job(path=self.path, target=self.board.target("B200"), shapes=(), stress=stress)
        verdicts = Tester(job, self.backend).verdicts(self._shape(shape))
        return next((verdict for verdict in verdicts if verdict.failure), None)

    def check(self, shape, stress=False):
        verdict = self.failure(shape, stress)
        assert not verdict, f"{verdict.shape}, {verdict.distribution} inputs: {verdict.failure}"

    def _shape(self, shape):
        return self.board.shape(shape) if isinstance(shape, str) else shape
