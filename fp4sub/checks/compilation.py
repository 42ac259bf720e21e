"""Compile a submission's GPU code for its target, on a machine that needs no GPU."""

import pkgutil
import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from fp4sub.boards import Shape, Target
from fp4sub.checks.findings import Finding

WARM_UP_SECONDS = 120  # what a runner gives `python3 submission.py` before each stage


class KernelUse(Struct, frozen=True, kw_only=True):
    """What one compiled kernel takes of the GPU."""

    name: str
    registers: int  # per thread
    shared_bytes: int  # per block, as far as the compiler knows
    launch_shared_bytes: int | None = None  # what the launch adds, where that is known
    spill_bytes: int  # stored, per thread
    stack_bytes: int = 0
    tensor_instructions: dict[str, int] | None  # counts by opcode; None without a disassembler


class Build(Struct, frozen=True, kw_only=True):
    """One run of a compiler. It failed if any finding is an error."""

    compiler: str  # such as `nvcc 13.0 for sm_100a`
    seconds: float = 0
    cached: bool = False  # if so, `seconds` is from the run that filled the cache
    kernels: tuple[KernelUse, ...] = ()
    findings: tuple[Finding, ...] = ()
    skipped: str = ""  # why it could not run

    @property
    def failed(self) -> bool:
        return any(finding.is_error for finding in self.findings)


# Takes a submission's text, and returns a build for each piece of it that the compiler handles.
# Findings carry the submission's line numbers. It raises MissingError if a tool is not installed.
Compiler = Callable[[str, Target], list[Build]]

# By architecture, as `module:function`, so that only the ones in use are imported.
COMPILERS: dict[str, tuple[str, ...]] = {
    "sm_90a": ("fp4sub.checks.cuda:compile_inline",),
    "sm_100a": ("fp4sub.checks.cuda:compile_inline",),
    "gfx950": ("fp4sub.checks.gfx950_hip:compile_inline",),
}
TRITON_COMPILER = "fp4sub.checks.triton_kernels:compile_kernels"


def compile_submission(text: str, target: Target, shapes: Sequence[Shape] = ()) -> list[Build]:
    """Triton kernels are compiled by calling the file on `shapes`, so not if there are none."""
    compilers: list[Compiler] = [
        pkgutil.resolve_name(name) for name in COMPILERS.get(target.gpu.arch, ())
    ]
    builds = [build for compiler in compilers for build in compiler(text, target)]
    if re.search(r"^\s*(import|from) triton\b", text, re.MULTILINE):
        builds += pkgutil.resolve_name(TRITON_COMPILER)(text, target, shapes)
    return builds
