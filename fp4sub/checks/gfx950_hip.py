"""Compile a submission's HIP with plain clang, against the HIP headers in Triton's wheel."""

import re
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec import structs

from fp4sub.boards import Target
from fp4sub.checks.cache import remembered
from fp4sub.checks.compilation import Build
from fp4sub.checks.cuda import MAX_MESSAGES, demangle, in_submission
from fp4sub.checks.findings import Finding
from fp4sub.checks.gfx950 import listings
from fp4sub.checks.inline import InlineCall, find_inline_calls
from fp4sub.clang import clang, package_folder
from fp4sub.errors import MissingError
from fp4sub.toolchain import INSTALL_RUN

# The standard and the macros are those of torch 2.10's `load_inline`.
_FLAGS = (
    *("-x", "hip", "--offload-arch=gfx950", "-nogpuinc", "-nogpulib", "-O3", "-std=c++17"),
    *("-D__HIP_PLATFORM_AMD__=1", "-DUSE_ROCM=1"),
    *("-include", str(Path(__file__).with_name("gfx950_prelude.h"))),
)
# Some of clang's flags run programs or write files, so only those that shape the code are passed.
_CODE_FLAG = re.compile(
    r"""(?<!\S)(
        -[DU][\w=,.+-]+ | -O\w | -std=[\w+]+ | -w | -mllvm\ --?amdgpu-[\w=-]+
      | -f(no-)?(fast-math|gpu-flush-denormals-to-zero|unroll-loops) | -ffp-contract=\w+
      | -m(no-)?(cumode|unsafe-fp-atomics) | --offload-arch=gfx950
    )(?!\S)""",
    re.VERBOSE,
)
_ERROR = re.compile(r"^(?:<stdin>:(\d+):\d+: )?(.*\berror: .*)$", re.MULTILINE)


def compile_inline(text: str, target: Target) -> list[Build]:
    """Build the HIP that the submission `text` hands to `load_inline`."""
    calls = [call for call in find_inline_calls(text) if call.unknown or call.gpu_source.strip()]
    return [_build_call(call, text) for call in calls]


def run_clang(source: str, *flags: str) -> subprocess.CompletedProcess[str]:
    """The device's assembly is on stdout."""
    triton = package_folder("triton")
    if triton is None:
        raise MissingError(f"HIP's headers come with Triton, which is missing. {INSTALL_RUN}")
    headers = "-isystem", str(triton / "backends" / "amd" / "include")
    command = [*clang().command, *_FLAGS, *headers, *flags, "--cuda-device-only", "-S", "-o-", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, errors="replace")


def _build_call(call: InlineCall, text: str) -> Build:
    if call.unknown:
        reason = f"the value of {call.unknown} on line {call.line} is only known at run time"
        return Build(compiler="clang", skipped=reason)
    line = " ".join(call.gpu_flags)
    flags = [word for flag in _CODE_FLAG.finditer(line) for word in flag[0].split()]
    source = call.gpu_source
    if call.implicit_headers:
        source = f"#include <torch/types.h>\n{source}"
    build = remembered((source, flags, clang()), partial(_build, source, flags))
    findings = [in_submission(finding, source, text, call.line) for finding in build.findings]
    if left_out := _CODE_FLAG.sub("", line).split():
        message = f"compiled without {' '.join(left_out)}."
        findings.append(Finding("flags", message, call.line, "notice"))
    return structs.replace(build, findings=tuple(findings))


def _build(source: str, flags: Sequence[str]) -> Build:
    began = time.perf_counter()
    done = run_clang(source, *flags)
    compiler = f"clang {clang().version} for gfx950"
    build = Build(compiler=compiler, seconds=time.perf_counter() - began)
    if missing := re.search(r"fatal error: '(\S+)' file not found", done.stderr):
        return structs.replace(
            build, skipped=f"fp4sub compiles HIP without the header {missing[1]}"
        )
    if done.returncode:
        errors = list(dict.fromkeys(_ERROR.findall(done.stderr))) or [("", done.stderr[-500:])]
        findings = [Finding("compiler", text, int(line) if line else None) for line, text in errors]
        return structs.replace(build, findings=tuple(findings[:MAX_MESSAGES]))
    kernels = listings(done.stdout)
    names = demangle([kernel.symbol for kernel in kernels])
    dynamic_lds = None if re.search(r"extern\s+__shared__", source) else 0
    uses = (kernel.use(name, dynamic_lds) for kernel, name in zip(kernels, names, strict=True))
    return structs.replace(build, kernels=tuple(uses))
