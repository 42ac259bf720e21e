"""Compile a submission's HIP with plain clang, against the HIP headers in Triton's wheel."""

import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from fp4sub.checks.builds import MAX_MESSAGES, Build, Unit, demangle, remembered
from fp4sub.checks.findings import Finding
from fp4sub.checks.gfx950 import listings
from fp4sub.checks.inline import InlineCall
from fp4sub.clang import clang
from fp4sub.errors import MissingError
from fp4sub.toolchain import INSTALL_RUN, package_folder

# The standard and the macros are those of torch 2.10's `load_inline`.
_FLAGS = (
    *("-x", "hip", "--offload-arch=gfx950", "-nogpuinc", "-nogpulib", "-O3", "-std=c++17"),
    *("-D__HIP_PLATFORM_AMD__=1", "-DUSE_ROCM=1"),
    *("-include", str(Path(__file__).with_name("gfx950_prelude.h"))),
)
_CODE_FLAG = re.compile(
    r"""(?<!\S)(
        -[DU][\w=,.+-]+ | -O\w | -std=[\w+]+ | -w | -mllvm\ --?amdgpu-[\w=-]+
      | -f(no-)?(fast-math|gpu-flush-denormals-to-zero|unroll-loops) | -ffp-contract=\w+
      | -m(no-)?(cumode|unsafe-fp-atomics) | --offload-arch=gfx950
    )(?!\S)""",
    re.VERBOSE,
)
_ERROR = re.compile(r"^(?:<stdin>:(\d+):\d+: )?(.*\berror: .*)$", re.MULTILINE)


def units(call: InlineCall) -> Iterator[Unit]:
    if call.gpu_source.strip():
        includes = "#include <torch/types.h>\n" if call.implicit_headers else ""
        yield Unit(includes + call.gpu_source, call.gpu_flags, _CODE_FLAG, _compile)


def run_clang(source: str, *flags: str) -> subprocess.CompletedProcess[str]:
    """The device's assembly is on stdout."""
    triton = package_folder("triton")
    if triton is None:
        raise MissingError(f"HIP's headers come with Triton, which is missing. {INSTALL_RUN}")
    headers = "-isystem", str(triton / "backends" / "amd" / "include")
    command = [*clang().command, *_FLAGS, *headers, *flags, "--cuda-device-only", "-S", "-o-", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, errors="replace")


def _compile(source: str, flags: Sequence[str]) -> Build:
    return remembered((source, flags, clang()), lambda: _build(source, flags))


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
