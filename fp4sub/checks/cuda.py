"""Compile a submission's CUDA as `load_inline` would, and report on each kernel."""

import functools
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from fp4sub.checks.builds import MAX_MESSAGES, Build, KernelUse, Unit, demangle, remembered
from fp4sub.checks.findings import Finding
from fp4sub.checks.inline import InlineCall
from fp4sub.errors import MissingError
from fp4sub.toolchain import INSTALL_RUN, cuda_home, package_folder

GPU_FILE, CPP_FILE = "cuda.cu", "main.cpp"

# What `load_inline` adds of its own accord.
_TORCH_FLAGS = (
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
)
_IMPLICIT_HEADERS = {
    GPU_FILE: ("torch/types.h", "cuda.h", "cuda_runtime.h"),
    CPP_FILE: ("torch/extension.h",),
}
_TORCH_HEADER = re.compile(r'#\s*include\s*[<"](torch|ATen|c10|pybind11)/')

_CODE_FLAG = re.compile(
    r"""(?<!\S)(
        -[DUI]\ ?[\w=,.+/-]+
      | --?(gencode|generate-code|arch|gpu-architecture|code|gpu-code|std|maxrregcount|ftz|fmad
           |prec-div|prec-sqrt|rdc|relocatable-device-code|Xptxas|ptxas-options)
        [=\ ](?!native)[\w=,.+-]+
      | -O\d | -G | -w
      | --?(use_fast_math|expt-[a-z-]+|extended-lambda|extra-device-vectorization|restrict
           |lineinfo|generate-line-info)
    )(?!\S)""",
    re.VERBOSE,
)
_ARCH_FLAG = re.compile(r"--?(gencode|generate-code|arch|gpu-architecture)\b")
_ENTRY = re.compile(
    r"Compiling entry function '(?P<symbol>[^']+)' for '(?P<arch>\w+)'.*?"
    r"properties for (?P=symbol)\s+(?P<stack>\d+) bytes stack frame, (?P<spill>\d+) bytes spill.*?"
    r"Used (?P<registers>\d+) registers(?:[^\n]*?(?P<shared>\d+) bytes smem)?",
    re.DOTALL,
)
# nvcc writes `cuda.cu(12): error: ...`, and the host's compiler `cuda.cu:12:5: error: ...`.
_ERROR = re.compile(r"^(?:(?:cuda\.cu|main\.cpp)[(:](\d+)[\d:)]* )?(.*\b(?:error|fatal)\b.*:.*)$")
_TENSOR_OPCODE = re.compile(r"^\s+/\*\w+\*/\s+(?:@\S+\s+)?([A-Z]+MMA\S*)", re.MULTILINE)


def units(call: InlineCall, arch: str) -> Iterator[Unit]:
    for file, source, flags in (
        (GPU_FILE, call.gpu_source, call.gpu_flags),
        (CPP_FILE, call.cpp_source, call.cpp_flags),
    ):
        if source.strip():
            headers = _IMPLICIT_HEADERS[file] if call.implicit_headers else ()
            includes = "".join(f"#include <{name}>\n" for name in headers)
            compile_file = functools.partial(compile_cuda, arch=arch, file=file)
            yield Unit(includes + source, flags, _CODE_FLAG, compile_file)


def compile_cuda(source: str, flags: Sequence[str], arch: str, file: str = GPU_FILE) -> Build:
    """Compile `source`, or recall having done so. Findings carry its own line numbers.

    The code is built for `arch` unless `flags` choose. Threads and processes may call this at once.
    """
    nvcc, version = _nvcc()
    command = [str(nvcc), file, *flags, *_default_flags(source, flags, arch, file)]
    compiler = f"nvcc {version} for {'the host' if file == CPP_FILE else arch}"

    def build() -> Build:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / file).write_bytes(source.encode(errors="replace"))
            began = time.perf_counter()
            status, log = _run([*command, "--keep", "-Xptxas=-v"], folder)
            timed = Build(compiler=compiler, seconds=time.perf_counter() - began)
            if status:
                return _failure(timed, log)
            kernels, findings = _resources(log, folder, arch)
        return structs.replace(timed, kernels=kernels, findings=findings)

    return remembered((command, compiler, source, _disassembler()), build)


def _default_flags(source: str, flags: Sequence[str], arch: str, file: str) -> Iterator[str]:
    if "-cubin" not in flags:
        yield "-c"
    if not any(re.match(r"--?std\b", flag) for flag in flags):
        yield "-std=c++20"
    if file != CPP_FILE:
        yield from _TORCH_FLAGS
        if not any(map(_ARCH_FLAG.match, flags)):
            yield f"-gencode=arch={arch.replace('sm', 'compute')},code={arch}"
    if _TORCH_HEADER.search(source):
        if (torch := package_folder("torch")) is None:
            raise MissingError(f"this file includes torch's headers. {INSTALL_RUN}")
        for folder in torch / "include", torch / "include/torch/csrc/api/include":
            yield f"-isystem={folder}"
        yield f"-isystem={sysconfig.get_path('include')}"
        yield "-DTORCH_EXTENSION_NAME=submission"
        yield "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"  # CPU builds of torch lack that header


def _failure(build: Build, log: str) -> Build:
    if missing := re.search(r"fatal error: (\S+): No such file", log):
        return structs.replace(build, skipped=f"this machine lacks the header {missing[1]}")
    errors = filter(None, map(_ERROR.match, dict.fromkeys(log.splitlines())))
    findings = [Finding("compiler", e[2].strip(), int(e[1]) if e[1] else None) for e in errors]
    findings = findings[:MAX_MESSAGES] or [Finding("compiler", f"nvcc failed: {log[-500:]}")]
    return structs.replace(build, findings=tuple(findings))


def _resources(
    log: str, folder: Path, arch: str
) -> tuple[tuple[KernelUse, ...], tuple[Finding, ...]]:
    entries = list(_ENTRY.finditer(log))
    warnings = re.findall(r"^ptxas .*?: (.*Performance Loss.*)$", log, re.MULTILINE)
    findings = [Finding("ptxas", text, severity="notice") for text in warnings[:MAX_MESSAGES]]
    native = [entry for entry in entries if entry["arch"].rstrip("af") == arch.rstrip("af")]
    if entries and not native:
        built = sorted({entry["arch"] for entry in entries})
        # Code for a plain architecture may come with PTX, which the driver compiles again.
        portable = any(name[-1].isdigit() for name in built)
        message = f"the flags build for {' and '.join(built)}, and the GPU is {arch}."
        findings.append(Finding("flags", message, severity="notice" if portable else "error"))

    chosen = {entry["symbol"]: entry for entry in native or entries}
    counts = _tensor_instructions(folder)
    kernels = [
        KernelUse(
            name=name,
            registers=int(entry["registers"]),
            shared_bytes=int(entry["shared"] or 0),
            spill_bytes=int(entry["spill"]),
            stack_bytes=int(entry["stack"]),
            tensor_instructions=counts.get((entry["arch"], entry["symbol"])),
        )
        for name, entry in zip(demangle(list(chosen)), chosen.values(), strict=True)
    ]
    return tuple(sorted(kernels, key=lambda kernel: _by_number(kernel.name))), tuple(findings)


def _tensor_instructions(folder: Path) -> dict[tuple[str, str], dict[str, int]]:
    """Counts by opcode, for each architecture and symbol."""
    counts = {}
    if tool := _disassembler():
        for cubin in folder.glob("*.cubin"):
            _, text = _run([tool, "--print-code", cubin.name], folder)
            head, *parts = re.split(r"^\.text\.(\S+):$", text, flags=re.MULTILINE)
            if arch := re.search(r"\.target\s+(sm_\w+)", head):
                for symbol, code in zip(parts[::2], parts[1::2], strict=True):
                    counts[arch[1], symbol] = dict(Counter(_TENSOR_OPCODE.findall(code)))
    return counts


@functools.cache
def _nvcc() -> tuple[Path, str]:
    nvcc = cuda_home() / "bin" / "nvcc"
    if not shutil.which("g++"):
        raise MissingError("nvcc needs g++, and none is on PATH. Try: apt-get install g++")
    version = re.search(r"\bV(\d[\d.]+)", _run([str(nvcc), "--version"])[1])
    return nvcc, version[1] if version else "of unknown version"


@functools.cache
def _disassembler() -> str | None:
    """A full toolkit has one, and so has Triton's wheel."""
    folders = [str(cuda_home() / "bin"), *os.get_exec_path()]
    if triton := package_folder("triton"):
        folders.append(str(triton / "backends/nvidia/bin"))
    return shutil.which("nvdisasm", path=os.pathsep.join(folders))


def _by_number(name: str) -> str:
    """Sorts Row2 before Row10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)


def _run(command: list[str], folder: Path | None = None) -> tuple[int, str]:
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"LC_ALL": "C"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode == -signal.SIGINT:  # Python raises Ctrl-C in the main thread alone
        raise KeyboardInterrupt
    return done.returncode, done.stdout
