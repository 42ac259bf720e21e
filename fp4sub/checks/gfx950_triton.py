"""Compile a submission's Triton kernels. Unlike every other check, this has to run the file."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

import msgspec

from fp4sub.boards import Shape, Target
from fp4sub.checks.compilation import Build
from fp4sub.checks.findings import Finding
from fp4sub.checks.gfx950 import listings, remembered
from fp4sub.kernels.mxfp4 import MAX_LDS_BYTES
from fp4sub.toolchain import require

RUNNER_TRITON = "3.6"
BESIDE = Path(sys.prefix, f"triton-{RUNNER_TRITON}")  # a second install, which is used if present
PATIENCE_SECONDS = 420  # what the runner gives a stage


class Compiled(msgspec.Struct, frozen=True):
    name: str
    assembly: str
    lds_bytes: int
    has_scaled_dot: bool


class Outcome(msgspec.Struct, frozen=True):
    """What `fp4sub.harness.triton_dry_run` reports."""

    kernels: tuple[Compiled, ...] = ()
    seconds: float = 0
    error: str = ""
    line: int | None = None
    missing_module: str = ""


def compile_kernels(text: str, target: Target, shapes: Sequence[Shape]) -> list[Build]:
    """Build the kernels that importing the file, and calling it on `shapes`, would build."""
    if not re.search(r"^\s*(import|from) triton\b", text, re.MULTILINE):
        return []
    if not shapes:
        reason = "Triton kernels compile only by running the file. If you trust it, pass --import"
        return [Build(compiler="Triton", skipped=reason)]
    require("torch")
    require("triton")
    return [remembered((text, shapes, triton_version()), partial(_build, text, shapes))]


def triton_version() -> str:
    return next(iter(distributions(name="triton", path=[str(BESIDE), *sys.path]))).version


def dry_run(text: str, shapes: Sequence[Shape]) -> Outcome:
    """In a child process, because the compiler may abort, and may be another version's."""
    paths = [str(BESIDE), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "TRITON_INTERPRET": "0"}
    with tempfile.TemporaryDirectory() as folder:
        submission, report = Path(folder, "submission.py"), Path(folder, "report.json")
        submission.write_bytes(text.encode())
        sizes = (",".join(map(str, shape.groups[0])) for shape in shapes)
        command = [sys.executable, "-m", "fp4sub.harness.triton_dry_run", submission, report]
        try:
            done = subprocess.run(
                [*map(str, command), *sizes],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return Outcome(error=f"compiling takes more than {PATIENCE_SECONDS} s.")
        if not report.exists():
            return Outcome(error=f"Triton crashed: {done.stderr[-500:]}")
        outcome = msgspec.json.decode(report.read_bytes(), type=Outcome)
    # When one of the compiler's passes fails, only stderr says why.
    if outcome.error and (cause := re.search(r"(?:\berror:|\bAssertion) .{1,300}", done.stderr)):
        return msgspec.structs.replace(outcome, error=f"{outcome.error} ({cause[0]})")
    return outcome


def _build(text: str, shapes: Sequence[Shape]) -> Build:
    outcome = dry_run(text, shapes)
    compiler = f"Triton {triton_version()} for gfx950"
    if outcome.missing_module:
        return Build(compiler=compiler, skipped=f"this machine lacks {outcome.missing_module}")
    uses = [
        listing.use(kernel.name, kernel.lds_bytes)
        for kernel in outcome.kernels
        for listing in listings(kernel.assembly)
    ]
    findings = tuple(_findings(outcome))
    return Build(compiler=compiler, seconds=outcome.seconds, kernels=tuple(uses), findings=findings)


def _findings(outcome: Outcome) -> Iterator[Finding]:
    if outcome.error:
        yield Finding("compiler", outcome.error, outcome.line)
    for kernel in outcome.kernels:
        if kernel.has_scaled_dot and "v_mfma_scale" not in kernel.assembly:
            message = (
                f"in {kernel.name}, Triton gave up the scaled MFMA and widens to bf16. "
                "Use at least 2 warps, and a block_k of at least 128."
            )
            yield Finding("fallback", message)
        if kernel.lds_bytes > MAX_LDS_BYTES:
            need = f"{kernel.lds_bytes:,} bytes of LDS, and a CU has {MAX_LDS_BYTES:,}"
            yield Finding("LDS", f"{kernel.name} needs {need}. Use fewer stages or a smaller tile.")
    if not triton_version().startswith(f"{RUNNER_TRITON}."):
        remedy = f"pip install --no-deps --target {BESIDE} triton=={RUNNER_TRITON}.0"
        message = f"the runner has Triton {RUNNER_TRITON}. To compile with that: {remedy}"
        yield Finding("version", message, severity="notice")
