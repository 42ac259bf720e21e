"""Compile HIP with plain clang and the headers in Triton's wheel, and report on each kernel."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fp4sub.checks.builds import Build, Compiled, KernelUse, described
from fp4sub.errors import MissingError, SubmissionError
from fp4sub.extensions.call import CPP_FILE, CUDA_FILE, Extension, without_comments
from fp4sub.extensions.compilers import (
    OUTPUT_FILE,
    clang,
    common_flags,
    compile_file,
    demangle,
    version,
)
from fp4sub.toolchain import INSTALL_RUN, package_folder

# The standard and the macros are those of torch 2.10's `load_inline`.
_FLAGS = "-std=c++17", "-fPIC", "-D__HIP_PLATFORM_AMD__=1", "-DUSE_ROCM=1"
_HIP_FLAGS = (
    *("-x", "hip", "-nogpuinc", "-nogpulib", "-O3"),
    *("-include", str(Path(__file__).with_name("gfx950_prelude.h"))),
)
# When it builds for the device alone, clang passes -MD over, and its front end has to be told.
_DEVICE_FLAGS = (
    *("--cuda-device-only", "-S", "-Wno-unused-command-line-argument"),
    f"-Wp,-dependency-file,device.d,-MT,{OUTPUT_FILE},-sys-header-deps",
)
_TORCH_HEADER = re.compile(r'#\s*include\s*[<"]((?:torch|ATen|c10)/[\w/.]+)')
_KERNEL = re.compile(
    r"^(?P<symbol>\w+):[^\n]*@(?P=symbol)\n(?P<code>.*?)^\s*\.amdhsa_kernel (?P=symbol)\n"
    r"(?P<summary>.*?; Occupancy)",
    re.DOTALL | re.MULTILINE,
)


class Listing(NamedTuple):
    """One kernel in an assembly file."""

    symbol: str
    opcodes: Counter[str]
    registers: int
    lds_bytes: int
    scratch_bytes: int

    def use(self, name: str, launch_lds_bytes: int | None) -> KernelUse:
        return KernelUse(
            name=name,
            registers=self.registers,
            shared_bytes=self.lds_bytes,
            launch_shared_bytes=launch_lds_bytes,
            spill_bytes=self.scratch_bytes,
            tensor_instructions={op: n for op, n in self.opcodes.items() if "mfma" in op},
        )


def compile_hip(extension: Extension, flags: Sequence[str], arch: str) -> Compiled:
    listed = extension.rocm_arch_list
    if listed and arch not in " ".join([listed, *extension.cuda_flags, *extension.cpp_flags]):
        raise SubmissionError(f"PYTORCH_ROCM_ARCH is {listed}, and the GPU is {arch}. Change it.")
    if header := _TORCH_HEADER.search(without_comments(extension.cuda)):
        raise MissingError(f"fp4sub lacks the ROCm headers that {header[1]} needs in HIP.")
    named = [flag for flag in flags if flag.startswith("--offload-arch=")]
    if named and f"--offload-arch={arch}" not in named:
        raise SubmissionError(f"the flags have {named[0]}, and the GPU is {arch}. Change it.")
    flags = [flag for flag in flags if flag not in named]
    device = compile_for_device(extension, flags, arch)
    host = _compile(
        extension,
        CUDA_FILE,
        *_HIP_FLAGS,
        *flags,
        f"--offload-arch={arch}",
        "--cuda-host-only",
        "-O0",
        "-c",
    )

    def resources() -> Build:
        kernels = listings((device / OUTPUT_FILE).read_text("utf-8", "replace"))
        dynamic_lds = None if re.search(r"extern\s+__shared__", extension.cuda) else 0
        uses = (kernel.use(demangle(kernel.symbol), dynamic_lds) for kernel in kernels)
        return Build(compiler=f"clang {version(*clang())} for {arch}", kernels=tuple(uses))

    return described(device, resources), host


def compile_for_device(extension: Extension, flags: Sequence[str], arch: str = "gfx950") -> Path:
    """A folder whose output is assembly."""
    return _compile(
        extension, CUDA_FILE, *_HIP_FLAGS, *flags, f"--offload-arch={arch}", *_DEVICE_FLAGS
    )


def compile_cpp(extension: Extension, flags: Sequence[str], arch: str) -> Compiled:
    folder = _compile(extension, CPP_FILE, "-x", "c++", *flags, "-c")
    return described(folder, lambda: Build(compiler=f"clang {version(*clang())}")), folder


def listings(assembly: str) -> Iterator[Listing]:
    """The assembly may be clang's or Triton's."""
    for kernel in _KERNEL.finditer(assembly):
        figures = dict(re.findall(r"^; (\w+): (\d+)", kernel["summary"], re.MULTILINE))
        opcodes = Counter(re.findall(r"^\t([a-z]\w+)", kernel["code"], re.MULTILINE))
        sizes = (int(figures[name]) for name in ("TotalNumVgprs", "LDSByteSize", "ScratchSize"))
        yield Listing(kernel["symbol"], opcodes, *sizes)


def _compile(extension: Extension, file: str, *flags: str) -> Path:
    triton = package_folder("triton")
    if triton is None:
        raise MissingError(f"HIP's headers come with Triton, which is missing. {INSTALL_RUN}")
    headers = "-isystem", str(triton / "backends" / "amd" / "include")
    command = *clang(), *_FLAGS, *common_flags(extension), *headers, *flags
    return compile_file(file, extension.sources[file], command)
