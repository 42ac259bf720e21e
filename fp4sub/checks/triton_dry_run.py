"""Run a submission so that Triton compiles its kernels for a GPU, and launches none."""

import time
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import CompilationError, CompiledKernel
from triton.runtime import JITFunction

from fp4sub.boards import Gpu, Shape
from fp4sub.boards.gpus import H100, MI355X
from fp4sub.checks.capture import without_building
from fp4sub.emulator.torch_patches import Replacement
from fp4sub.harness.backends import load_submission
from fp4sub.harness.problems.mxfp4_mm import blank_arguments
from fp4sub.sources import read_text

_TARGETS = {MI355X: GPUTarget("hip", MI355X.arch, 64), H100: GPUTarget("cuda", 90, 32)}


def dry_run(path: Path, gpu: Gpu, shapes: Sequence[Shape]) -> dict[str, Any]:
    kernels: dict[str, dict[str, Any]] = {}
    plain_run = JITFunction.run

    def compile_only(function: Any, *arguments: Any, **keywords: Any) -> Any:
        kernel = plain_run(function, *arguments, **keywords | {"warmup": True})
        kernels[kernel.hash] = _describe(kernel)
        return kernel

    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: _TARGETS[gpu],
    )
    triton.runtime.driver.set_active(driver)
    replacements: list[Replacement] = [
        (JITFunction, "run", compile_only),
        (CompiledKernel, "__getitem__", lambda kernel, grid: lambda *arguments, **_: None),
    ]
    inputs = [blank_arguments(*shape.groups[0]) for shape in shapes]  # out here, on the device
    began, failure = time.perf_counter(), {}
    try:
        with without_building(path, gpu, replacements):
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
