"""What comes out of a compiler, whichever compiler it is."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct, structs

from fp4sub.checks.findings import Finding
from fp4sub.checks.results import remembered
from fp4sub.errors import Fp4subError, SubmissionError
from fp4sub.extensions.compilers import SECONDS_FILE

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

    compiler: str = ""  # such as `nvcc 13.0 for sm_100a`
    seconds: float = 0
    cached: bool = False  # if so, `seconds` is from the run that filled the cache
    kernels: tuple[KernelUse, ...] = ()
    findings: tuple[Finding, ...] = ()
    skipped: str = ""  # why it could not run
    exit_status: int = 0  # if it could not run; 0 if nothing that the user does would let it

    @classmethod
    def of_all(cls, builds: Sequence["Build"]) -> "Build":
        """Of several that ran at once."""
        return cls(
            compiler=" and ".join(build.compiler for build in builds if build.compiler),
            seconds=max((build.seconds for build in builds), default=0),
            cached=all(build.cached for build in builds),
            kernels=tuple(kernel for build in builds for kernel in build.kernels),
            findings=tuple(finding for build in builds for finding in build.findings),
            skipped=next((build.skipped for build in builds if build.skipped), ""),
            exit_status=max((build.exit_status for build in builds), default=0),
        )

    @classmethod
    def stopped_by(cls, error: Fp4subError) -> "Build":
        if isinstance(error, SubmissionError):
            return cls(findings=(Finding("compiler", str(error), error.line),))
        return cls(skipped=str(error), exit_status=error.exit_status)

    def with_findings(self, more: Iterable[Finding]) -> "Build":
        return structs.replace(self, findings=(*self.findings, *more))


Compiled = tuple[Build, Path]  # one file of an extension, and the folder of its host object


def described(folder: Path, describe: Callable[[], Build], *tools: object) -> Build:
    """What `describe` makes of a compiler's folder with `tools`, and the time that it took."""
    build, earlier = remembered((folder, tools), Build, describe)
    seconds = float((folder / SECONDS_FILE).read_text())
    return structs.replace(build, seconds=seconds, cached=earlier)
