"""`fp4sub test`, inside the worker."""

from collections.abc import Iterator

from fp4sub.boards import Shape
from fp4sub.emulator.proof import Prover
from fp4sub.emulator.reports import SCHEDULES, Proof
from fp4sub.errors import SubmissionError
from fp4sub.harness.backends import LOST, Backend, backend_for, fitting
from fp4sub.harness.jobs import Job, Machine, Verdict
from fp4sub.harness.workload import Workload


def test(job: Job) -> Iterator[Machine | Verdict | Proof]:
    backend = backend_for(job)
    yield backend.machine
    backend.load(job.path)
    tester = Tester(job, backend)
    for shape in job.shapes:
        try:
            with fitting(job.target.board, shape):
                yield from tester.verdicts(shape)
        except SubmissionError as error:
            if backend.is_lost():
                raise SubmissionError(f"{error}\n{LOST}") from None
            raise
    if job.stress:
        yield from tester.prover.proofs()


class Tester:
    def __init__(self, job: Job, backend: Backend) -> None:
        self.job, self.backend, self.prover = job, backend, Prover()

    def verdicts(self, shape: Shape) -> Iterator[Verdict]:
        """One for each distribution. `--stress` adds its schedules to the board's."""
        board = self.job.target.board
        workload = Workload(board, shape, self.backend, self.job.seed)
        for verdict in workload.examine(seek_ring=self.job.is_smallest(shape)):
            if self.job.stress and verdict.distribution == "board" and not verdict.failure:
                self.prover.consider(self.backend.launches, board.label(shape), shape.extents["k"])
                stressed = map(workload.stress, SCHEDULES[1:])
                verdict = next((other for other in stressed if other.failure), verdict)
            yield verdict
