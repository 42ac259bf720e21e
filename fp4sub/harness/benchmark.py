"""`fp4sub bench`, inside the worker."""

from collections.abc import Iterator
from dataclasses import replace

from fp4sub.boards import Shape
from fp4sub.errors import SubmissionError
from fp4sub.harness.backends import LOST, Backend, describe, fitting, hardware
from fp4sub.harness.jobs import Job, Machine, Measurement, Timing
from fp4sub.harness.memory import Gauge
from fp4sub.harness.peers import time_peers
from fp4sub.harness.timing import BACK_TO_BACK_CALLS, Stopwatch
from fp4sub.harness.workload import Sample, Workload

MAX_INPUT_BYTES = 8 << 30  # of all the calls of one sample


def bench(job: Job) -> Iterator[Machine | Measurement]:
    backend = hardware(job.target.gpu)
    yield backend.machine
    stopwatch, gauge = Stopwatch(), Gauge()
    with gauge.watching():
        backend.load(job.path)
    for shape in job.shapes:
        with fitting(job.target.board, shape):
            measurement = _measure(job, _sample(job, shape, backend), stopwatch, gauge)
        if measurement.failure and backend.is_lost():
            yield replace(measurement, failure=f"{measurement.failure}\n{LOST}")
            return
        yield measurement


def _sample(job: Job, shape: Shape, backend: Backend) -> Sample:
    board = job.target.board
    calls = BACK_TO_BACK_CALLS if job.peers else board.calls_per_sample
    room = MAX_INPUT_BYTES // max(1, board.least_bytes(shape))
    return Sample(Workload(board, shape, backend, job.seed), max(1, min(calls, room)))


def _measure(job: Job, sample: Sample, stopwatch: Stopwatch, gauge: Gauge) -> Measurement:
    workload = sample.workload
    board, shape = workload.board, workload.shape
    result = Measurement(shape=board.spec(shape), floor=board.floor_seconds(shape, job.target.gpu))
    try:
        memory = gauge.measure(workload.backend.kernel, sample.inputs)
        remark = _examine(workload, job.is_smallest(shape))
        timing = _time(sample, stopwatch, renews=board.new_inputs_per_sample and not job.peers)
    except SubmissionError as error:
        return replace(result, failure=str(error))
    except Exception as error:
        return replace(result, failure=describe(error, job.path))
    return replace(
        result,
        timing=timing,
        host_seconds=stopwatch.host_seconds,
        memory=memory,
        remark=remark,
        peers=time_peers(workload.problem, sample.inputs, stopwatch) if job.peers else {},
    )


def _examine(workload: Workload, seek_ring: bool) -> str | None:
    """Raises SubmissionError if the board would fail it. Anything less is a remark."""
    on_board, on_full_range = workload.examine(seek_ring)
    if on_board.failure:
        raise SubmissionError(on_board.failure)
    if on_full_range.failure:
        return "it is right on the board's inputs, but not on the full range."
    return on_board.remark


def _time(sample: Sample, stopwatch: Stopwatch, renews: bool) -> Timing:
    """All calls of the warm-up and of the last sample are checked, and one of every other."""

    def between() -> None:
        sample.check_next()
        if renews:
            sample.renew()
        sample.poison()

    method = f"{sample.calls} calls back to back on distinct inputs"
    if sample.calls == 1:
        method = "one call on new inputs" if renews else "one call"
    sample.poison()
    sample.run()
    sample.check_all()
    timing = stopwatch.time(sample.run, sample.calls, method, between)
    sample.check_all()
    return timing
