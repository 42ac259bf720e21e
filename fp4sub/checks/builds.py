"""What goes into a compiler and what comes out, whichever compiler it is."""

import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from fp4sub.checks.cache import recall, remember
from fp4sub.checks.findings import Finding

MAX_MESSAGES = 10  # of one compiler's run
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

    @property
    def failed(self) -> bool:
        return any(finding.is_error for finding in self.findings)


class Unit(NamedTuple):
    """One source that `load_inline` would compile."""

    source: str
    flags: Sequence[str]
    code_flag: re.Pattern[str]  # some flags run programs or write files, so only these are passed
    compile: Callable[[str, Sequence[str]], Build]  # its findings carry the source's line numbers


def remembered(recipe: object, build: Callable[[], Build]) -> Build:
    """`recipe` holds all that goes into the build. Only one that went through is kept."""
    if earlier := recall(recipe, Build):
        return structs.replace(earlier, cached=True)
    result = build()
    if not result.failed and not result.skipped:
        remember(recipe, result)
    return result


def demangle(symbols: list[str]) -> list[str]:
    """c++filt comes with the host compiler that nvcc needs."""
    if not symbols or not shutil.which("c++filt"):
        return symbols
    names = subprocess.check_output(["c++filt", "--no-params", *symbols], text=True)
    return names.replace("(anonymous namespace)::", "").splitlines()
