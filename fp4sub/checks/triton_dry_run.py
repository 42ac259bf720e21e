"""Run a submission so that Triton compiles its kernels for a GPU, and launches none."""

import re
import time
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
from fp4sub.checks.triton_kernels import Kernel, Outcome
from fp4sub.emulator.torch_patches import Replacement
from fp4sub.errors import Fp4subError, MissingError, SubmissionError
from fp4sub.harness.backends import line_in, load_submission
from fp4sub.harness.problems.mxfp4_mm import blank_arguments
from fp4sub.sources import read_text

_TARGETS = {MI355X: GPUTarget("hip", MI355X.arch, 64), H100: GPUTarget("cuda", 90, 32)}


def dry_run(path: Path, gpu: Gpu, shapes: Sequence[Shape], log: Path) -> Outcome:
    """`log` has all that this process prints."""
    kernels: dict[str, Kernel] = {}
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
    began = time.perf_counter()
    try:
        with without_building(path, gpu, replacements):
            custom_kernel = load_submission(path)
            for data in inputs:
                custom_kernel(data)
    except Exception as error:
        raise _explained(error, path, log) from None
    return Outcome(list(kernels.values()), time.perf_counter() - began)


def _describe(kernel: Any) -> Kernel:
    names = kernel.src.fn.arg_names
    constants = {names[place[0]].lower(): value for place, value in kernel.src.constants.items()}
    sizes = ", ".join(f"{key}={constants[key]}" for key in "mnk" if key in constants)
    name = f"{kernel.name}({sizes})" if sizes else kernel.name
    assembly = kernel.asm.get("amdgcn") or kernel.asm["ptx"]
    return Kernel(name, assembly, kernel.metadata.shared, "tt.dot_scaled" in kernel.asm["ttir"])


def _explained(error: BaseException, path: Path, log: Path) -> Fp4subError:
    """The first cause, with the innermost line of the submission that led to it."""
    text, line = read_text(path), None
    while True:
        line = line_in(error, path) or line
        if isinstance(error, CompilationError) and error.src and error.src in text:
            line = text.partition(error.src)[0].count("\n") + error.node.lineno
        if not (cause := error.__cause__ or error.__context__):
            break
        error = cause
    if isinstance(error, ModuleNotFoundError):
        return MissingError(f"this machine lacks the module {error.name}.")
    message = getattr(error, "error_message", None) or f"{type(error).__name__}: {error}"
    # When one of the compiler's passes fails, only stderr says why.
    printed = re.search(r"(?:\berror:|\bAssertion) .{1,300}", log.read_text(errors="replace"))
    failure = SubmissionError(f"{message} ({printed[0]})" if printed else message)
    failure.line = line
    return failure
