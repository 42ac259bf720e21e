"""Compile a submission's Triton kernels. That takes running the file."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from msgspec import structs

from fp4sub import processes
from fp4sub.boards import Destination, Gpu, Shape, Target
from fp4sub.boards.gpus import MI355X
from fp4sub.checks.builds import Build
from fp4sub.checks.cuda import assemble
from fp4sub.checks.findings import Finding
from fp4sub.checks.gfx950_hip import listings
from fp4sub.checks.results import remembered
from fp4sub.errors import Fp4subError, SubmissionError
from fp4sub.kernels.mxfp4 import MAX_LDS_BYTES
from fp4sub.kernels.nvidia import MAX_SHARED_BYTES
from fp4sub.toolchain import require

RUNNER_TRITON = "3.6"
BESIDE = Path(sys.prefix, f"triton-{RUNNER_TRITON}")  # a second install, which is used if present
PATIENCE_SECONDS = 420  # what the runner gives a stage


class Kernel(NamedTuple):
    name: str
    assembly: str
    shared_bytes: int
    has_scaled_dot: bool


class Outcome(NamedTuple):
    kernels: list[Kernel]
    seconds: float


def compile_kernels(text: str, target: Destination, shapes: Sequence[Shape]) -> Build:
    """Build the kernels that importing the file, and calling it on `shapes`, would build."""
    if not isinstance(target, Target) or target.board.format != "mxfp4":
        return Build(skipped=f"fp4sub compiles no Triton kernels for {target}.")
    if not shapes:
        reason = "Triton kernels compile only by running the file. If you trust it, pass --import."
        return Build(skipped=reason)
    try:
        require("torch")
        require("triton")
        recipe = text, shapes, target.gpu, triton_version()
        build, earlier = remembered(recipe, Build, lambda: _build(text, shapes, target.gpu))
    except Fp4subError as error:  # which is not kept, since it may have a passing cause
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
            (outcome,) = processes.run(function, log, shapes, gpu, patience=PATIENCE_SECONDS)
            return cast(Outcome, outcome)
        except processes.HangError:
            raise SubmissionError(f"compiling takes more than {PATIENCE_SECONDS} s.") from None
        except processes.CrashError:
            printed = log.read_text(errors="replace")
            raise SubmissionError(f"Triton crashed: {printed[-500:]}") from None


def _dry_run_in_child(log: Path, shapes: Sequence[Shape], gpu: Gpu) -> Iterator[Outcome]:
    os.chdir(log.parent)
    with log.open("ab") as file:
        for stream in sys.stdout, sys.stderr:
            os.dup2(file.fileno(), stream.fileno())
    sys.path.insert(0, str(BESIDE))
    os.environ["TRITON_INTERPRET"] = "0"
    from fp4sub.checks import triton_dry_run

    yield triton_dry_run.dry_run(log.with_name("submission.py"), gpu, shapes, log)


def _build(text: str, shapes: Sequence[Shape], gpu: Gpu) -> Build:
    kernels, seconds = dry_run(text, shapes, gpu)
    build = Build.of_all([_examine(kernel, gpu) for kernel in kernels])
    if gpu == MI355X and not triton_version().startswith(f"{RUNNER_TRITON}."):
        remedy = f"pip install --no-deps --target {BESIDE} triton=={RUNNER_TRITON}.0"
        message = f"the runner has Triton {RUNNER_TRITON}. To compile with that: {remedy}"
        build = build.with_findings([Finding("version", message, severity="notice")])
    compiler = f"Triton {triton_version()} for {gpu.arch}"
    return structs.replace(build, compiler=compiler, seconds=seconds)


def _examine(kernel: Kernel, gpu: Gpu) -> Build:
    name, assembly, shared_bytes, has_scaled_dot = kernel
    if gpu == MI355X:
        memory, owner, limit = "LDS", "a CU", MAX_LDS_BYTES
        build = Build(kernels=tuple(each.use(name, shared_bytes) for each in listings(assembly)))
    else:  # Triton learns a kernel's registers only by loading it, so ask ptxas
        memory, owner, limit = "shared memory", "a CTA", MAX_SHARED_BYTES
        build = assemble(assembly, gpu.arch)
    findings = list(build.findings)
    if gpu == MI355X and has_scaled_dot and "v_mfma_scale" not in assembly:
        message = (
            f"in {name}, Triton gave up the scaled MFMA and dequantises to bf16. "
            "Check the operands' formats, the warps and the tile."
        )
        findings.append(Finding("fallback", message))
    if shared_bytes > limit:
        need = f"{name} needs {shared_bytes:,} bytes of {memory}, and {owner} has {limit:,}"
        findings.append(Finding(memory, f"{need}. Use fewer stages or a smaller tile."))
    uses = (structs.replace(k, name=name, launch_shared_bytes=shared_bytes) for k in build.kernels)
    return Build(kernels=tuple(uses), findings=tuple(findings))
