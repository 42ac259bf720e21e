"""Inside one of the runner's processes: build a candidate, or check its values and time it."""

import functools
import re
import shutil
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from fp4sub.boards import Gpu, Shape, Target
from fp4sub.cache import cached
from fp4sub.errors import SubmissionError
from fp4sub.extensions.compilers import nvcc, version
from fp4sub.harness.backends import Backend, CustomKernel, describe, hardware, load_submission
from fp4sub.harness.compare import changed_input, mismatch
from fp4sub.harness.problems.problem import tensors_in
from fp4sub.harness.timing import BACK_TO_BACK_CALLS, Stopwatch
from fp4sub.harness.workload import Sample, Workload
from fp4sub.processes import heartbeat
from fp4sub.tuning.runner import BUILT, CRASHED, NOT_BUILT, NOT_RUN, REFUSED, TIMED, WRONG, Result

MAX_INPUT_BYTES = 2 << 30  # of one shape's copies
SPARE_BYTES = 16 << 30  # kept free for the next shape, and for candidates' scratch memory
MAX_SLOWDOWN = 2_000  # over a sample's floor, for all of a trial's samples together
MAX_REASON_CHARACTERS = 400
_LIBRARY = "library.so"


class Worker:
    least_patience = 4.0  # seconds

    def __init__(self, scratch: Path) -> None:
        self._kernels: dict[Path, CustomKernel] = {}
        self._samples: dict[tuple[str, Shape], Sample] = {}
        self._passed: set[tuple[Path, Shape]] = set()
        self._device = functools.cache(self.open)
        shared = functools.partial(_build_once, cpp_extension.load_inline, scratch)
        cpp_extension.load_inline = shared

    def open(self, gpu: Gpu) -> tuple[Backend, Stopwatch]:
        return hardware(gpu), Stopwatch()

    def free_bytes(self) -> int:
        return torch.cuda.mem_get_info()[0]

    def identify(self, gpu: Gpu) -> tuple[str, str]:
        return self._device(gpu)[0].machine.name, _compilers()

    def build(self, path: Path) -> Result:
        """Importing a submission compiles it, into a cache that all the workers share."""
        try:
            load_submission(path)
        except SubmissionError as error:
            return Result(NOT_BUILT, _brief(str(error)))
        return Result(BUILT)

    def time(self, path: Path, target: Target, shape: Shape, samples: int) -> Result:
        backend, stopwatch = self._device(target.gpu)
        key = target.board.name, shape
        try:
            sample = self._samples.pop(key, None)
            self._make_room()
            sample = self._samples[key] = sample or _warm_sample(target, shape, backend, stopwatch)
            if path not in self._kernels:
                self._kernels[path] = load_submission(path)
        except Exception as error:
            return Result(NOT_RUN, _brief(describe(error, path)))

        backend.path, backend.kernel = path, self._kernels[path]
        floor_seconds = sample.calls * target.board.floor_seconds(shape, target.gpu)
        heartbeat(self.least_patience + MAX_SLOWDOWN * floor_seconds)
        try:
            result = self._examine(path, sample.workload) or _time(sample, stopwatch, samples)
        except Exception as error:
            reason = str(error) if isinstance(error, SubmissionError) else describe(error, path)
            result = Result(CRASHED if backend.is_lost() else REFUSED, reason)
        if result.outcome == WRONG:
            del self._samples[key]  # it may have written over the inputs
            result = result._replace(reason=result.reason.partition("\n")[0])
        return result._replace(reason=_brief(result.reason))

    def _examine(self, path: Path, workload: Workload) -> Result | None:
        """How the candidate fails `fp4sub test` on this shape, if it does."""
        if (path, workload.shape) in self._passed:
            return None
        for verdict in workload.examine(seek_ring=True):
            if verdict.failure:
                outcome = REFUSED if verdict.raised else WRONG
                return Result(outcome, f"on {verdict.distribution} inputs, {verdict.failure}")
        self._passed.add((path, workload.shape))
        return None

    def _make_room(self) -> None:
        """Shapes stay on the GPU while they fit. The one that was timed longest ago goes first."""
        while self._samples and self.free_bytes() < SPARE_BYTES:
            del self._samples[next(iter(self._samples))]
            torch.cuda.empty_cache()


def _warm_sample(target: Target, shape: Shape, backend: Backend, stopwatch: Stopwatch) -> Sample:
    workload = Workload(target.board, shape, backend)
    data, case = workload.place(0)
    size = sum(tensor.nbytes for tensor in tensors_in(data))
    sample = Sample(workload, max(1, min(BACK_TO_BACK_CALLS, MAX_INPUT_BYTES // size)))

    # Torch loads its own kernels on first use, which must not pass for a candidate's hang.
    sample.poison()
    blank = [torch.zeros_like(value, dtype=workload.problem.dtype) for value, _ in case.expected]
    changed_input(data, case.data, [])
    mismatch(blank, case.expected, target.board.tolerance)
    stopwatch.time(lambda: None, 1, "", max_samples=2)
    return sample


def _time(sample: Sample, stopwatch: Stopwatch, samples: int) -> Result:
    sample.poison()
    timing = stopwatch.time(sample.run, sample.calls, "", max_samples=samples)
    try:
        sample.check_next()
    except SubmissionError as error:
        return Result(WRONG, str(error))
    return Result(TIMED, best=timing.best, mean=timing.mean)


def _build_once(load_inline: Callable[..., Any], scratch: Path, *args: Any, **kwargs: Any) -> Any:
    """`load_inline`, with each library kept under a digest of all that went into it.

    Torch's own cache takes several subprocesses to consult, confuses sources that share a name,
    and waits for ever on the lock of a builder that was stopped.
    """
    if kwargs.get("is_python_module", True):
        return load_inline(*args, **kwargs | {"build_directory": tempfile.mkdtemp(dir=scratch)})

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=scratch) as work:
            shutil.copy(load_inline(*args, **kwargs | {"build_directory": work}), folder / _LIBRARY)

    return str(cached("tuning", (args, kwargs, _compilers()), build) / _LIBRARY)


@functools.cache
def _compilers() -> str:
    versions = [f"torch {torch.__version__}"]
    versions += (f"triton {each.version}" for each in metadata.distributions(name="triton"))
    if torch.version.hip:
        versions.append(f"HIP {torch.version.hip}")
    else:
        versions.append(f"nvcc {version(nvcc())}")
    return ", ".join(dict.fromkeys(versions))


def _brief(message: str) -> str:
    """A compiler's first error, or else the end of the message."""
    error = re.search(r"^.*\b(error|fatal) *:.*", message, re.MULTILINE)
    return " ".join((error[0] if error else message).split())[-MAX_REASON_CHARACTERS:]
