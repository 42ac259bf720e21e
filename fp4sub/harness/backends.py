"""Where a submission runs, and how it is imported there."""

import importlib.util
import os
import sys
import sysconfig
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch

from fp4sub.boards import Gpu
from fp4sub.errors import MissingError, SubmissionError
from fp4sub.harness.jobs import Machine
from fp4sub.toolchain import cache_dir, cuda_home, local_gpu

CustomKernel = Callable[[Any], Any]


class Backend(NamedTuple):
    machine: Machine
    device: torch.device
    synchronize: Callable[[], None]  # waits for all launches, and raises what went wrong in them


def hardware(gpu: Gpu) -> Backend:
    if local_gpu() != gpu:
        raise MissingError(f"this needs a GPU like the {gpu.name}, and this machine has none.")
    if not torch.cuda.is_available():
        raise MissingError(f"torch {torch.__version__} sees no GPU. Install a build that does.")
    if torch.version.cuda:
        os.environ["CUDA_HOME"] = str(cuda_home())
    software = f"torch {torch.__version__}"
    machine = Machine("hardware", torch.cuda.get_device_name(), software)
    return Backend(machine, torch.device("cuda"), torch.cuda.synchronize)


def load_submission(path: Path) -> CustomKernel:
    """Import the file as the runners do: as `submission`, with a `task` beside it."""
    os.environ.setdefault("TORCH_EXTENSIONS_DIR", str(cache_dir() / "extensions"))
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")  # where ninja is
    task = sys.modules["task"] = types.ModuleType("task")
    vars(task).update(input_t=Any, output_t=Any, TestSpec=dict)

    loader = importlib.machinery.SourceFileLoader("submission", str(path))
    spec = importlib.util.spec_from_file_location("submission", path, loader=loader)
    assert spec is not None
    module = sys.modules["submission"] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise SubmissionError(f"importing the submission failed: {describe(error, path)}") from None
    kernel: CustomKernel | None = getattr(module, "custom_kernel", None)
    if kernel is None:
        raise SubmissionError("the submission does not define custom_kernel(data).")
    return kernel


def describe(error: Exception, path: Path) -> str:
    """An exception, with the last line of the submission that it passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    place = f" on line {frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}: {error}"
