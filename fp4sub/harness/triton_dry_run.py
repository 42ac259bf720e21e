"""Run a submission so that Triton compiles its kernels for a GPU, and launches none."""

import ctypes
import time
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import torch.utils.cpp_extension
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import CompilationError, CompiledKernel
from triton.runtime import JITFunction

from fp4sub.boards import Shape
from fp4sub.boards.gpus import H100, MI355X
from fp4sub.emulator.gfx950.torch_patches import PROPERTIES
from fp4sub.emulator.torch_patches import as_gpu
from fp4sub.harness.backends import load_submission
from fp4sub.harness.problems.mxfp4_mm import blank_arguments
from fp4sub.sources import read_text

_H100 = SimpleNamespace(name="H100", major=9, minor=0, multi_processor_count=H100.multiprocessors)
_GPUS = {
    MI355X.arch: (GPUTarget("hip", MI355X.arch, 64), PROPERTIES),
    H100.arch: (GPUTarget("cuda", 90, 32), _H100),
}


def dry_run(path: Path, arch: str, shapes: Sequence[Shape]) -> dict[str, Any]:
    kernels: dict[str, dict[str, Any]] = {}
    plain_run, plain_open = JITFunction.run, ctypes.CDLL

    def compile_only(function: Any, *arguments: Any, **keywords: Any) -> Any:
        kernel = plain_run(function, *arguments, **keywords | {"warmup": True})
        kernels[kernel.hash] = _describe(kernel)
        return kernel

    def open_library(name: Any, *arguments: Any, **keywords: Any) -> Any:
        """Triton's own compiler is real. Any other library's launchers report no error."""
        if Path(str(name)).resolve().is_relative_to(Path(triton.__file__).resolve().parent):
            return plain_open(name, *arguments, **keywords)
        return MagicMock(**{"__getitem__.return_value.return_value": None})

    target, properties = _GPUS[arch]
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: target,
    )
    triton.runtime.driver.set_active(driver)
    replacements = [
        (JITFunction, "run", compile_only),
        (CompiledKernel, "__getitem__", lambda kernel, grid: lambda *arguments, **_: None),
        # Any CUDA or HIP in the file is compiled separately.
        (torch.utils.cpp_extension, "load_inline", MagicMock()),
        (ctypes, "CDLL", open_library),
    ]
    inputs = [blank_arguments(*shape.groups[0]) for shape in shapes]  # out here, on the device
    began, failure = time.perf_counter(), {}
    try:
        with as_gpu(properties, replacements):
            custom_kernel = load_submission(path)
            for data in inputs:
                custom_kernel(data)
    except Exception as error:
        failure = _explain(error, path)
    return {"kernels": list(kernels.values()), "seconds": time.perf_counter() - began, **failure}


def _describe(kernel: Any) -> dict[str, Any]:
    names = kernel.src.fn.arg_names
    constants = {names[place[0]].lower(): value for place, value in kernel.src.constants.items()}
    sizes = ", ".join(f"{key}={constants[key]}" for key in "mnk" if key in constants)
    return {
        "name": f"{kernel.name}({sizes})" if sizes else kernel.name,
        "assembly": kernel.asm.get("amdgcn") or kernel.asm["ptx"],
        "shared_bytes": kernel.metadata.shared,
        "has_scaled_dot": "tt.dot_scaled" in kernel.asm["ttir"],
    }


def _explain(error: BaseException, path: Path) -> dict[str, Any]:
    """The first cause, with the innermost line of the submission that led to it."""
    text, line = read_text(path), None
    while True:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = frames[-1].lineno if frames else line
        if isinstance(error, CompilationError) and error.src and error.src in text:
            line = text.partition(error.src)[0].count("\n") + error.node.lineno
        if not (cause := error.__cause__ or error.__context__):
            break
        error = cause
    if isinstance(error, ModuleNotFoundError):
        return {"missing_module": error.name}
    message = getattr(error, "error_message", None) or f"{type(error).__name__}: {error}"
    return {"error": message, "line": line}
