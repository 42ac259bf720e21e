"""Where a submission runs, and how it is imported there."""

import fcntl
import os
import pkgutil
import sys
import sysconfig
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.file_baton import FileBaton

from fp4sub.boards import Board, Gpu, Shape
from fp4sub.emulator.placement import Place, place_of
from fp4sub.emulator.reports import Counts, Fault, Schedule
from fp4sub.errors import Fp4subError, InputError, MissingError, SubmissionError
from fp4sub.extensions.architectures import missing_flag
from fp4sub.harness.jobs import Job, Machine
from fp4sub.harness.limits import EMULATORS, is_emulated, require_gpu
from fp4sub.harness.problems.problem import Data
from fp4sub.toolchain import cache_dir, cuda_home, local_gpu

CustomKernel = Callable[[Any], Any]
LOST = "After that fault, the GPU runs no more shapes in this process."


class Call(NamedTuple):
    """How one call of `custom_kernel` went. Only an emulator sees the last three."""

    returned: Any = None
    failure: str | None = None
    fault: Fault | None = None
    unwritten_store: Fault | None = None  # the cause of any NaN in the output
    counts: Counts | None = None


class Backend:
    launches: Sequence[Any] = ()  # of the latest call; only the emulated B200 sees them

    def __init__(
        self, machine: Machine, device: torch.device, synchronize: Callable[[], None]
    ) -> None:
        self.machine, self.device = machine, device
        self.synchronize = synchronize  # waits for all launches, and raises what went wrong in them

    def load(self, path: Path) -> None:
        self.path, self.kernel = path, load_submission(path)

    def call(self, data: Data, schedule: Schedule | None = None, seed: int = 0) -> Call:
        try:
            returned = self.kernel(data)
            self.synchronize()
        except Fp4subError:
            raise
        except Exception as error:
            return Call(failure=describe(error, self.path))
        return Call(returned)

    def is_on_host(self, tensor: Tensor) -> bool:
        return tensor.device.type != self.device.type

    def is_lost(self) -> bool:
        """Whether a fault has left the device of no more use to this process."""
        try:
            self.synchronize()
        except Exception:
            return True
        return False


class Emulator(Backend):
    """Its tensors are all on the CPU, so it has to remember which of them are meant to be."""

    def __init__(self, name: str, blind_spots: str) -> None:
        machine = Machine("emulated", name, f"torch {torch.__version__}", blind_spots)
        super().__init__(machine, torch.device("cpu"), synchronize=lambda: None)

    def is_on_host(self, tensor: Tensor) -> bool:
        return place_of(tensor) is not Place.DEVICE


def backend_for(job: Job) -> Backend:
    if not is_emulated(job):
        return hardware(job.target.gpu)
    emulator: Callable[[], Backend] = pkgutil.resolve_name(EMULATORS[job.target.gpu.name])
    return emulator()


def hardware(gpu: Gpu) -> Backend:
    require_gpu(gpu)
    if not torch.cuda.is_available():
        raise MissingError(f"torch {torch.__version__} sees no GPU. Install a build that does.")
    if torch.version.cuda:
        os.environ["CUDA_HOME"] = str(cuda_home())
    machine = Machine("hardware", torch.cuda.get_device_name(), f"torch {torch.__version__}")
    return Backend(machine, torch.device("cuda"), torch.cuda.synchronize)


@contextmanager
def fitting(board: Board, shape: Shape) -> Iterator[None]:
    """For the harness's own tensors. A submission that runs out of memory only fails."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(
            f"{board.label(shape)} does not fit in the GPU's free memory together with its float64 "
            "reference. Choose a smaller shape."
        ) from None


def load_submission(path: Path) -> CustomKernel:
    """Import the file as the runners do: as `submission`, with a `task` beside it."""
    os.environ.setdefault("TORCH_EXTENSIONS_DIR", str(cache_dir() / "extensions"))
    for name in "TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH":  # which no runner takes from a user
        os.environ.pop(name, None)
    if (scripts := sysconfig.get_path("scripts")) not in os.get_exec_path():  # where ninja is
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), scripts])
    _lock_builds_by_flock()
    task = sys.modules["task"] = types.ModuleType("task")
    vars(task).update(input_t=Any, output_t=Any, TestSpec=dict)

    module = sys.modules["submission"] = types.ModuleType("submission")
    module.__file__ = str(path)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Fp4subError:
        raise
    except Exception as error:
        raise SubmissionError(f"importing the submission failed: {describe(error, path)}") from None
    kernel: CustomKernel | None = getattr(module, "custom_kernel", None)
    if kernel is None:
        raise SubmissionError("the submission does not define custom_kernel(data).")
    return kernel


def _lock_builds_by_flock() -> None:
    """Torch waits for ever on the `lock` file of a build that was killed. A flock ends with it."""

    def acquire(baton: Any) -> bool:
        baton.flock = Path(f"{baton.lock_file_path}.flock").open("w")  # noqa: SIM115
        fcntl.flock(baton.flock, fcntl.LOCK_EX)
        return True

    baton: Any = FileBaton
    baton.try_acquire, baton.release = acquire, lambda held: held.flock.close()


def line_in(error: BaseException, path: Path) -> int | None:
    """The last line of the submission that an exception passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    return frames[-1].lineno if frames else None


def describe(error: Exception, path: Path) -> str:
    """An exception, with the flag that would mend it if it is from one of torch's builds."""
    place = f" on line {line}" if (line := line_in(error, path)) else ""
    gpu = local_gpu() if "ptxas" in str(error) else None
    remedy = gpu and missing_flag(str(error), gpu.arch)
    return f"{type(error).__name__}{place}: {error}" + (f"\nThe cause: {remedy}" if remedy else "")
