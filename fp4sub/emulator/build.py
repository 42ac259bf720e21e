"""Build the runtime, and extensions against it."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from fp4sub.boards.gpus import B200
from fp4sub.cache import cached
from fp4sub.emulator.reports import UnsupportedError
from fp4sub.errors import MissingError
from fp4sub.extensions import compilers
from fp4sub.extensions.architectures import nvcc_flags
from fp4sub.extensions.call import Extension
from fp4sub.extensions.compilers import OUTPUT_FILE, PTX_FILE, Command, CompilerError, run, toolkit

RUNTIME_SOURCES = Path(__file__).with_name("runtime")
RUNTIME_LIBRARY, LIBRARY_FILE = "libfp4sub_emulator.so", "extension.so"

_CXX = "g++", "-std=c++20", "-fPIC"
# Tuned for Zen, g++ 12 reloads an operand for every product, and MMAs take a third longer.
_FAST = "-O3", "-march=native", "-mtune=generic", "-fno-math-errno", "-fno-trapping-math"
_CUDA_CALL = re.compile(r"\b(?:cuda|cu|cublas|nvrtc)[A-Z]\w*")


@cache
def runtime() -> Path:
    """A folder with the runtime library, and the objects of the stand-in CUDA API."""
    sources = sorted(path for path in RUNTIME_SOURCES.rglob("*") if path.is_file())
    nvcc = compilers.version(compilers.nvcc())
    host_cpu = run([*_CXX, *_FAST, "-Q", "--help=target", "--version"])

    def build(folder: Path) -> None:
        core = _compilations("instructions", *_FAST) | _compilations(".", *_FAST)
        host = _compilations("host", "-O1", f"-I{toolkit() / 'include'}")
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(partial(run, folder=folder), (core | host).values()))
        run([*_CXX, "-shared", "-pthread", *core, "-o", RUNTIME_LIBRARY], folder)

    try:
        return cached("runtime", (*map(Path.read_bytes, sources), _FAST, host_cpu, nvcc), build)
    except CompilerError as error:
        raise MissingError(f"the emulator needs g++ 11 or later. {error}") from None


def _compilations(part: str, *flags: str) -> dict[str, Command]:
    """The command that makes each object of one folder of the runtime."""
    compiler = *_CXX, "-fno-semantic-interposition", "-Wno-psabi", *flags
    paths = RUNTIME_SOURCES.glob(f"{part}/*.cpp")
    objects = {f"{path.parent.name}-{path.stem}.o": path for path in paths}
    return {name: [*compiler, "-c", path, "-o", name] for name, path in objects.items()}


def extension(job: Extension) -> Path:
    """A folder with the PTX that a B200 would run, and a library that launches on the emulator."""
    stand_ins = *sorted(runtime().glob("host-*.o")), runtime() / RUNTIME_LIBRARY
    with ThreadPoolExecutor() as pool:
        futures = []
        if job.cuda:
            flags = *nvcc_flags(job, B200.arch), "-lineinfo", "-w"
            futures.append(pool.submit(compilers.compile_cuda, job, flags, B200.arch))
        if job.cpp:
            futures.append(pool.submit(compilers.compile_cpp, job, job.cpp_flags))
    builds = [future.result() for future in futures]
    objects = [folder / OUTPUT_FILE for folder in builds]
    command: Command = [*_CXX, "-shared", "-Wl,-Bsymbolic", *objects, *stand_ins, *job.link_flags]

    def link(folder: Path) -> None:
        (folder / PTX_FILE).write_bytes((builds[0] / PTX_FILE).read_bytes() if job.cuda else b"")
        run([*command, "-o", LIBRARY_FILE], folder)
        # A torch with CUDA has loaded the real libraries, which would answer such a call.
        if call := _CUDA_CALL.search(run(["nm", "--undefined-only", LIBRARY_FILE], folder)):
            raise UnsupportedError(f"a call of {call[0]}")

    return cached("libraries", command, link)
