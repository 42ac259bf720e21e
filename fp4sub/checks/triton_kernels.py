"""Compile a submission's Triton kernels. That takes running the file."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from fp4sub import processes
from fp4sub.boards import Gpu, Shape, Target
from fp4sub.boards.gpus import MI355X
from fp4sub.checks.builds import Build, KernelUse
from fp4sub.checks.cuda import assemble
from fp4sub.checks.findings import Finding
from fp4sub.checks.gfx950 import listings
from fp4sub.checks.results import remembered
from fp4sub.errors import Fp4subError, MissingError
from fp4sub.kernels.mxfp4 import MAX_LDS_BYTES
from fp4sub.kernels.nvidia import MAX_SHARED_BYTES
from fp4sub.kernels.triton_gemm import TritonGemm
from fp4sub.toolchain import require

RUNNER_TRITON = "3.6"
BESIDE = Path(sys.prefix, f"triton-{RUNNER_TRITON}")  # a second install, which is used if present
PATIENCE_SECONDS = 420  # what the runner gives a stage


class Kernel(msgspec.Struct, frozen=True):
    name: str
    assembly: str
    shared_bytes: int
    has_scaled_dot: bool


class Outcome(msgspec.Struct, frozen=True):
    """What `triton_dry_run` reports."""

    kernels: tuple[Kernel, ...] = ()
    seconds: float = 0
    error: str = ""
    line: int | None = None
    missing_module: str = ""


class _FailedError(Exception):
    """Keeps a build out of the cache, since a failure may have a passing cause."""

    def __init__(self, build: Build) -> None:
        self.build = build


def compile_kernels(text: str, target: Target, shapes: Sequence[Shape]) -> Build:
    """Build the kernels that importing the file, and calling it on `shapes`, would build."""
    if TritonGemm.name not in target.board.kernels.get(target.gpu.name, ()):
        return Build(skipped=f"fp4sub compiles no Triton kernels for {target}.")
    if not shapes:
        reason = "Triton kernels compile only by running the file. If you trust it, pass --import."
        return Build(skipped=reason)
    try:
        require("torch")
        require("triton")
        recipe = text, shapes, target.gpu, triton_version()
        build, earlier = remembered(recipe, Build, lambda: _build(text, shapes, target.gpu))
    except _FailedError as failure:
        return failure.build
    except Fp4subError as error:
        return Build.stopped_by(error)
    return structs.replace(build, cached=earlier)


def triton_version() -> str:
    from importlib.metadata import distributions

    return next(iter(distributions(name="triton", path=[str(BESIDE), *sys.path]))).version


def dry_run(text: str, shapes: Sequence[Shape], gpu: Gpu) -> Outcome:
    """In a child process, because the compiler may abort, and may be another version's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "submission.py").write_bytes(text.encode())
        (log := Path(folder, "output")).touch()
        function = f"{__name__}:_dry_run_in_child"
        try:
            (report,) = processes.run(function, log, shapes, gpu, patience=PATIENCE_SECONDS)
        except processes.HangError:
            return Outcome(error=f"compiling takes more than {PATIENCE_SECONDS} s.")
        except processes.CrashError:
            return Outcome(error=f"Triton crashed: {log.read_text(errors='replace')[-500:]}")
        printed = log.read_text(errors="replace")
    outcome = msgspec.convert(report, Outcome)
    # When one of the compiler's passes fails, only stderr says why.
    if outcome.error and (cause := re.search(r"(?:\berror:|\bAssertion) .{1,300}", printed)):
        return structs.replace(outcome, error=f"{outcome.error} ({cause[0]})")
    return outcome


def _dry_run_in_child(log: Path, shapes: Sequence[Shape], gpu: Gpu) -> Iterator[object]:
    os.chdir(log.parent)
    with log.open("ab") as file:
        for stream in sys.stdout, sys.stderr:
            os.dup2(file.fileno(), stream.fileno())
    sys.path.insert(0, str(BESIDE))
    os.environ["TRITON_INTERPRET"] = "0"
    from fp4sub.checks import triton_dry_run

    yield triton_dry_run.dry_run(log.with_name("submission.py"), gpu, shapes)


def _build(text: str, shapes: Sequence[Shape], gpu: Gpu) -> Build:
    outcome, arch = dry_run(text, shapes, gpu), gpu.arch
    compiler = f"Triton {triton_version()} for {arch}"
    if outcome.missing_module:
        raise MissingError(f"this machine lacks the module {outcome.missing_module}.")
    if outcome.error:
        raise _FailedError(Build(findings=(Finding("compiler", outcome.error, outcome.line),)))
    findings: list[Finding] = []
    uses: list[KernelUse] = []
    for kernel in outcome.kernels:
        if arch == MI355X.arch:
            uses += (
                each.use(kernel.name, kernel.shared_bytes) for each in listings(kernel.assembly)
            )
            findings += _on_gfx950(kernel)
        else:
            assembled = _assemble(kernel, arch)
            uses += assembled.kernels
            findings += assembled.findings
    if arch == MI355X.arch and not triton_version().startswith(f"{RUNNER_TRITON}."):
        remedy = f"pip install --no-deps --target {BESIDE} triton=={RUNNER_TRITON}.0"
        message = f"the runner has Triton {RUNNER_TRITON}. To compile with that: {remedy}"
        findings.append(Finding("version", message, severity="notice"))
    return Build(
        compiler=compiler, seconds=outcome.seconds, kernels=tuple(uses), findings=tuple(findings)
    )


def _on_gfx950(kernel: Kernel) -> Iterator[Finding]:
    if kernel.has_scaled_dot and "v_mfma_scale" not in kernel.assembly:
        message = (
            f"in {kernel.name}, Triton gave up the scaled MFMA and dequantises to bf16. "
            "Check the operands' formats, the warps and the tile."
        )
        yield Finding("fallback", message)
    yield from _overflow(kernel, "LDS", "a CU", MAX_LDS_BYTES)


def _assemble(kernel: Kernel, arch: str) -> Build:
    """Triton learns a kernel's registers only by loading it, so ask ptxas."""
    build = assemble(kernel.assembly, arch)
    uses = (
        structs.replace(use, name=kernel.name, launch_shared_bytes=kernel.shared_bytes)
        for use in build.kernels
    )
    overflow = _overflow(kernel, "shared memory", "a CTA", MAX_SHARED_BYTES)
    return structs.replace(build, kernels=tuple(uses), findings=(*build.findings, *overflow))


def _overflow(kernel: Kernel, memory: str, owner: str, limit: int) -> Iterator[Finding]:
    if kernel.shared_bytes > limit:
        need = f"{kernel.shared_bytes:,} bytes of {memory}, and {owner} has {limit:,}"
        yield Finding(memory, f"{kernel.name} needs {need}. Use fewer stages or a smaller tile.")
