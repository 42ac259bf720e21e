"""Inside a worker: build a candidate, or check its values and time it."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from fp4sub.boards import Gpu, Shape, Target
from fp4sub.errors import SubmissionError
from fp4sub.files import write_atomically
from fp4sub.harness.backends import Backend, CustomKernel, describe, hardware, load_submission
from fp4sub.harness.compare import mismatch
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import Data, Expected, bits, tensors_in
from fp4sub.harness.timing import BACK_TO_BACK_CALLS, Stopwatch
from fp4sub.toolchain import cache_dir
from fp4sub.tuning.lab import BUILT, CRASHED, NOT_BUILT, NOT_RUN, REFUSED, TIMED, WRONG, Result

MAX_INPUT_BYTES = 2 << 30  # of one shape's copies
SPARE_BYTES = 8 << 30  # kept free for the next shape, and for candidates' scratch memory
MAX_SLOWDOWN = 2_000  # over a sample's floor, for all of a trial's samples together
MAX_REASON_CHARACTERS = 400


class Station:
    least_patience = 4.0  # seconds

    def __init__(self, scratch: Path, announce: Callable[[float], None]) -> None:
        self._announce = announce
        self._kernels: dict[Path, CustomKernel] = {}
        self._workloads: dict[tuple[str, Shape], Workload] = {}
        self._opened: tuple[Backend, Stopwatch] | None = None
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
            workload = self._workloads.pop(key, None)
            self._make_room()
            workload = self._workloads[key] = workload or Workload(
                target, shape, backend, stopwatch
            )
            if path not in self._kernels:
                self._kernels[path] = load_submission(path)
        except Exception as error:
            return Result(NOT_RUN, _brief(describe(error, path)))

        self._announce(self.least_patience + MAX_SLOWDOWN * workload.floor_seconds)
        try:
            result = workload.time(self._kernels[path], samples)
        except Exception as error:
            result = Result(CRASHED if backend.is_lost() else REFUSED, describe(error, path))
        if result.outcome == WRONG:
            del self._workloads[key]  # it may have written over the inputs
        return result._replace(reason=_brief(result.reason))

    def _make_room(self) -> None:
        """Shapes stay on the GPU while they fit. The one that was timed longest ago goes first."""
        while self._workloads and self.free_bytes() < SPARE_BYTES:
            del self._workloads[next(iter(self._workloads))]
            torch.cuda.empty_cache()

    def _device(self, gpu: Gpu) -> tuple[Backend, Stopwatch]:
        self._opened = self._opened or self.open(gpu)
        return self._opened


class Workload:
    """One shape's inputs and right answers, made once for all candidates."""

    def __init__(self, target: Target, shape: Shape, backend: Backend, watch: Stopwatch) -> None:
        self._board, self._problem, self._watch = target.board, problem_for(target.board), watch
        rng = torch.Generator(backend.device).manual_seed(0)
        kind = self._problem.generate(shape, "board", rng)
        self._harsh = self._problem.generate(shape, "full-range", rng)
        self._expected = self._problem.expected(kind, with_allowance=False)
        self._expected_harsh = self._problem.expected(self._harsh, with_allowance=True)

        # Copies are as cold in L2 as new inputs would be, and share one reference.
        size = sum(tensor.nbytes for tensor in tensors_in(kind))
        calls = min(BACK_TO_BACK_CALLS, MAX_INPUT_BYTES // size)
        self._inputs: list[Data] = [kind, *(_copy(kind, backend.device) for _ in range(calls - 1))]
        self.floor_seconds = len(self._inputs) * self._board.floor_seconds(shape, target.gpu)
        self._trials = 0

        # Torch loads its own kernels on first use, which must not pass for a candidate's hang.
        self._problem.poison(self._harsh)
        blank = [torch.zeros_like(e.value, dtype=self._problem.dtype) for e in self._expected]
        mismatch(blank, self._expected, self._problem.dtype, self._board.tolerance)
        watch.time(lambda: None, 1, "", max_samples=2)

    def time(self, kernel: CustomKernel, samples: int) -> Result:
        """Check it on full-range inputs, time it on the board's, and check one timed call."""
        self._problem.poison(self._harsh, *self._inputs)
        if failure := self._mismatch(kernel(self._harsh), self._expected_harsh):
            return Result(WRONG, f"on full-range inputs, {failure}")
        returned: list[Any] = []

        def run() -> None:
            returned[:] = map(kernel, self._inputs)

        timing = self._watch.time(run, len(self._inputs), "", max_samples=samples)
        self._trials += 1
        if failure := self._mismatch(returned[-self._trials % len(returned)], self._expected):
            return Result(WRONG, failure)
        return Result(TIMED, best=timing.best, mean=timing.mean)

    def _mismatch(self, returned: Any, expected: list[Expected]) -> str | None:
        outputs = self._problem.outputs(returned)
        failure = mismatch(outputs, expected, self._problem.dtype, self._board.tolerance)
        return failure and failure.partition("\n")[0]


def _copy(data: Any, device: torch.device) -> Any:
    if isinstance(data, tuple | list):
        return type(data)(_copy(item, device) for item in data)
    if isinstance(data, torch.Tensor) and data.device.type == device.type:
        return bits(data).clone().view(data.dtype)
    return data


def _build_once(load_inline: Callable[..., Any], scratch: Path, *args: Any, **kwargs: Any) -> Any:
    """`load_inline`, with each library kept under a digest of all that went into it.

    Torch's own cache takes several subprocesses to consult, confuses sources that share a name,
    and waits for ever on the lock of a builder that was stopped.
    """
    recipe = repr((args, kwargs, _compilers())).encode()
    library = cache_dir() / "tuning" / f"{hashlib.sha256(recipe).hexdigest()[:32]}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            built = load_inline(*args, **kwargs | {"build_directory": folder})
            if not isinstance(built, str):  # a Python module
                return built
            write_atomically(library, Path(built).read_bytes())
    return str(library)


@functools.cache
def _compilers() -> str:
    versions = [f"torch {torch.__version__}"]
    versions += (f"triton {each.version}" for each in metadata.distributions(name="triton"))
    if torch.version.hip:
        versions.append(f"HIP {torch.version.hip}")
    else:
        nvcc = Path(os.environ["CUDA_HOME"], "bin", "nvcc")
        text = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
        versions += (f"nvcc {number}" for number in re.findall(r"\bV(\d[\d.]+)", text))
    return ", ".join(dict.fromkeys(versions))


def _brief(message: str) -> str:
    """A compiler's first error, or else the end of the message."""
    error = re.search(r"^.*\b(error|fatal) *:.*", message, re.MULTILINE)
    return " ".join((error[0] if error else message).split())[-MAX_REASON_CHARACTERS:]
