"""Compile a submission's CUDA as `load_inline` would, and report on each kernel."""

import functools
import os
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fp4sub.checks.builds import Build, Compiled, KernelUse, described
from fp4sub.checks.findings import Finding
from fp4sub.extensions import compilers
from fp4sub.extensions.call import Extension
from fp4sub.extensions.compilers import CompilerError, demangle, nvcc, run, version
from fp4sub.extensions.diagnostics import MAX_ERRORS
from fp4sub.toolchain import package_folder

_ENTRY = re.compile(
    r"Compiling entry function '(?P<symbol>[^']+)' for '(?P<arch>\w+)'.*?"
    r"properties for (?P=symbol)\s+(?P<stack>\d+) bytes stack frame, (?P<spill>\d+) bytes spill.*?"
    r"Used (?P<registers>\d+) registers(?:[^\n]*?(?P<shared>\d+) bytes smem)?",
    re.DOTALL,
)
_TENSOR_OPCODE = re.compile(r"^\s+/\*\w+\*/\s+(?:@\S+\s+)?([A-Z]+MMA\S*)", re.MULTILINE)


def compile_cuda(extension: Extension, flags: Sequence[str], arch: str) -> Compiled:
    folder = compilers.compile_cuda(extension, [*flags, "-Xptxas=-v"], arch)
    return _described(folder / compilers.CUBIN_FILE, arch), folder


def compile_cpp(extension: Extension, flags: Sequence[str], arch: str) -> Compiled:
    folder = compilers.compile_cpp(extension, flags)
    compiler = f"g++ {version(compilers.gxx())}"
    return described(folder, lambda: Build(compiler=compiler)), folder


def assemble(ptx: str, arch: str) -> Build:
    command = nvcc(), "-cubin", f"-arch={arch}", "-Xptxas=-v"
    folder = compilers.compile_file("kernel.ptx", ptx, command)
    return _described(folder / compilers.OUTPUT_FILE, arch)


def _described(cubin: Path, arch: str) -> Build:
    return described(cubin.parent, lambda: _resources(cubin, arch), _disassembler())


def _resources(cubin: Path, arch: str) -> Build:
    log = cubin.with_name(compilers.LOG_FILE).read_text("utf-8")
    entries = sorted(_ENTRY.finditer(log), key=lambda entry: entry["arch"] == arch)
    warnings = re.findall(r"^ptxas .*?: (.*Performance Loss.*)$", log, re.MULTILINE)
    findings = [Finding("ptxas", text, severity="notice") for text in warnings[:MAX_ERRORS]]
    if not cubin.exists():
        message = f"the flags give no machine code for {arch}, so the driver compiles the PTX."
        findings.append(Finding("flags", message, severity="notice"))

    native = [entry for entry in entries if entry["arch"].rstrip("af") == arch.rstrip("af")]
    chosen = {entry["symbol"]: entry for entry in native or entries}
    counts = _tensor_instructions(cubin)
    kernels = [
        KernelUse(
            name=demangle(symbol),
            registers=int(entry["registers"]),
            shared_bytes=int(entry["shared"] or 0),
            spill_bytes=int(entry["spill"]),
            stack_bytes=int(entry["stack"]),
            tensor_instructions=counts.get(symbol),
        )
        for symbol, entry in chosen.items()
    ]
    kernels.sort(key=lambda k: re.sub(r"\d+", lambda n: n[0].zfill(9), k.name))  # Row2, then Row10
    compiler = f"nvcc {version(nvcc())} for {arch}"
    return Build(compiler=compiler, kernels=tuple(kernels), findings=tuple(findings))


def _tensor_instructions(cubin: Path) -> dict[str, dict[str, int]]:
    """Counts by opcode, for each symbol."""
    listing = ""
    if tool := _disassembler():
        with suppress(CompilerError):  # there is no cubin, or the tool is older than nvcc
            listing = run([tool, "--print-code", cubin])
    _, *parts = re.split(r"^\.text\.(\S+):$", listing, flags=re.MULTILINE)
    codes = zip(parts[::2], parts[1::2], strict=True)
    return {symbol: dict(Counter(_TENSOR_OPCODE.findall(code))) for symbol, code in codes}


@functools.cache
def _disassembler() -> str | None:
    """A full toolkit has one, and so has Triton's wheel."""
    folders = [str(compilers.toolkit() / "bin"), *os.get_exec_path()]
    if triton := package_folder("triton"):
        folders.append(str(triton / "backends/nvidia/bin"))
    return shutil.which("nvdisasm", path=os.pathsep.join(folders))
