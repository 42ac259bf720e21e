"""Find the compilers, and compile each file of an extension as torch would, into the cache."""

import functools
import os
import platform
import re
import shutil
import signal
import subprocess
import sysconfig
import time
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from fp4sub.cache import cached
from fp4sub.errors import MissingError, SubmissionError
from fp4sub.extensions.architectures import loaded_image
from fp4sub.extensions.call import CPP_FILE, CUDA_FILE, Extension
from fp4sub.toolchain import INSTALL_RUN, cuda_home, package_folder

# In a build's folder. The last two are the code that the GPU would load, and only nvcc's.
OUTPUT_FILE, LOG_FILE, SECONDS_FILE = "output.o", "log", "seconds"
PTX_FILE, CUBIN_FILE = "loaded.ptx", "loaded.cubin"

INCLUDE_VARIABLES = "CPATH", "CPLUS_INCLUDE_PATH"
MAX_LOG_LINES = 40
OLDEST_CLANG = 20  # the first with the builtins of gfx950, and the one in ROCm 7.1

_CLANGS = ("amdclang", "/opt/rocm/llvm/bin/clang", "clang-22", "clang-21", "clang-20", "clang")
_NVCC_FLAGS = (  # that torch adds
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
    "-Xcompiler=-fPIC",
)
_SHELL = re.compile(r'[$`"\\\n]')  # nvcc hands its arguments to a shell, in double quotes

Command = Sequence[str | Path]

toolkit = functools.cache(cuda_home)


class CompilerError(SubmissionError):
    """Its arguments are the program, and all that it printed."""

    @property
    def log(self) -> str:
        return str(self.args[1])

    def __str__(self) -> str:
        return "\n".join([f"{self.args[0]} failed:", *self.log.splitlines()[:MAX_LOG_LINES]])


def run(command: Command, folder: Path | None = None) -> str:
    """What a compiler or one of its tools prints."""
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"LC_ALL": "C"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode == -signal.SIGINT:  # Python raises Ctrl-C in the main thread alone
        raise KeyboardInterrupt
    if done.returncode:
        raise CompilerError(Path(command[0]).name, done.stdout)
    return done.stdout


def gxx() -> str:
    if not shutil.which("g++"):
        raise MissingError(
            "this command needs g++ 11 or later, and none is on PATH. "
            "Install it, on Debian or Ubuntu with: apt-get install g++"
        )
    return "g++"


def nvcc() -> Path:
    path = toolkit() / "bin" / "nvcc"
    gxx()
    return path


@functools.cache
def clang() -> tuple[str, ...]:
    """One that knows gfx950: ROCm's, or else the system's, or else the one in PyPI's ziglang."""
    commands: list[tuple[str, ...]] = [(path,) for path in map(shutil.which, _CLANGS) if path]
    if zig := package_folder("ziglang"):
        host = f"--target={platform.machine()}-linux-gnu"  # it would assume musl
        commands.append((str(zig / "zig"), "clang", host, "-resource-dir", str(zig / "lib")))
    for command in commands:
        banner = subprocess.run([*command, "--version"], capture_output=True, text=True).stdout
        if (major := re.search(r"clang version (\d+)", banner)) and int(major[1]) >= OLDEST_CLANG:
            return command
    raise MissingError(f"HIP needs clang {OLDEST_CLANG} or later, and none is here. {INSTALL_RUN}")


@functools.cache
def version(*compiler: str | Path) -> str:
    found = re.search(r"\d+\.\d+\.\d+", run([*compiler, "--version"]))
    return found[0] if found else "of unknown version"


def demangle(symbol: str) -> str:
    """A C++ function's name without its parameters. c++filt comes with the host's compiler."""
    return run(["c++filt", "--no-params", symbol]).strip().replace("(anonymous namespace)::", "")


def torch_includes() -> list[Path]:
    folders = [Path(sysconfig.get_path("include"))]
    if torch := package_folder("torch"):
        folders += torch / "include", torch / "include/torch/csrc/api/include"
    return folders


def common_flags(extension: Extension) -> list[str]:
    return [
        f"-DTORCH_EXTENSION_NAME={extension.name or 'submission'}",
        "-DTORCH_API_INCLUDE_EXTENSION_H",
        "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE",  # CPU builds of torch lack that header
        *(f"-I{folder}" for folder in extension.include_paths if not _SHELL.search(folder)),
        *(word for folder in torch_includes() for word in ("-isystem", str(folder))),
    ]


def compile_cpp(extension: Extension, flags: Sequence[str]) -> Path:
    headers = toolkit() / "include", toolkit() / "include" / "cccl"
    includes = (f"-isystem{folder}" for folder in headers)
    command = [gxx(), *common_flags(extension), *includes, "-fPIC", "-std=c++20", *flags, "-c"]
    return compile_file(CPP_FILE, extension.cpp, command)


def compile_cuda(extension: Extension, flags: Sequence[str], arch: str) -> Path:
    """`flags` take the place of the call's own, and must name the architectures."""
    command: list[str | Path] = [nvcc(), *common_flags(extension), *_NVCC_FLAGS, *flags]
    if not any(re.match(r"--?std\b", flag) for flag in flags):
        command.append("-std=c++20")
    command += "--keep", "--keep-dir=.", "-c"
    return compile_file(CUDA_FILE, extension.cuda, command, arch)


def compile_file(file: str, source: str, command: Command, arch: str = "") -> Path:
    """The build's folder. Given nvcc and an `arch`, it has the code that such a GPU would load."""

    def build(folder: Path) -> None:
        kept = _loaded_files(run([*command, "--dryrun", file]), arch) if arch else {}
        (folder / file).write_text(source, "utf-8", "replace")
        began = time.perf_counter()
        log = run([*command, "-MD", "-MF", "headers.d", file, "-o", OUTPUT_FILE], folder)
        (folder / SECONDS_FILE).write_text(str(time.perf_counter() - began))
        (folder / LOG_FILE).write_text(log, "utf-8")
        for name, intermediate in kept.items():
            (folder / intermediate).rename(folder / name)
        for path in folder.glob(f"{Path(file).stem}*"):
            if path.name != file:
                path.unlink()

    variables = [os.environ.get(name) for name in INCLUDE_VARIABLES]
    compiler = version(*takewhile(lambda word: not str(word).startswith("-"), command))
    recipe = file, source, command, arch, compiler, variables, Path(__file__).read_bytes()
    return cached("objects", recipe, build)


def _loaded_files(plan: str, arch: str) -> dict[str, str]:
    """The names that nvcc's `plan` has for them among its intermediate files."""
    image = Path(loaded_image(plan, arch).file).name
    assembled = re.search(rf'([\w.]+\.ptx)" +-o "[./]*{re.escape(image)}"', plan)
    return {PTX_FILE: assembled[1], CUBIN_FILE: image} if assembled else {PTX_FILE: image}
