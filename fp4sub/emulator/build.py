"""Build the runtime, and CUDA sources against it. A hash of its inputs names each build."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fp4sub.cache import cached
from fp4sub.emulator.refusal import UnsupportedError
from fp4sub.errors import Fp4subError, MissingError, SubmissionError
from fp4sub.toolchain import cuda_home

RUNTIME_SOURCES = Path(__file__).with_name("runtime")
RUNTIME_LIBRARY = "libfp4sub_emulator.so"
CUDA_FILE, PTX_FILE, LIBRARY_FILE = "cuda.cu", "cuda.ptx", "extension.so"

_CXX = "g++", "-std=c++20", "-fPIC"
# Tuned for Zen, g++ 12 reloads an operand for every product, and MMAs take a third longer.
_FAST = "-O3", "-march=native", "-mtune=generic", "-fno-math-errno", "-fno-trapping-math"
_ARCHITECTURE = re.compile(
    r"(?:^|(?<=\s))--?(?:gencode|generate-code|arch|gpu-architecture|code|gpu-code)[= ]\S+"
)
_CUDA_CALL = re.compile(r"\b(?:cuda|cu|cublas|nvrtc)[A-Z]\w*")

Command = Sequence[str | Path]

_toolkit = cache(cuda_home)


@dataclass(frozen=True)
class Extension:
    """What `load_inline` is asked to build."""

    cuda: str
    cpp: str = ""
    cuda_flags: tuple[str, ...] = ()
    cpp_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    depends_on: str = ""  # whatever else changes the result, such as the version of headers


@cache
def runtime() -> Path:
    """A folder with the runtime library, and the objects of the stand-in CUDA API."""
    if not shutil.which(_CXX[0]):
        raise MissingError(
            "the emulator needs g++ 11 or later, and none is on PATH. "
            "Install it, on Debian or Ubuntu with: apt-get install g++"
        )
    sources = sorted(path for path in RUNTIME_SOURCES.rglob("*") if path.is_file())
    host_cpu = run([*_CXX, *_FAST, "-Q", "--help=target", "--version"], RUNTIME_SOURCES)
    nvcc = run([_toolkit() / "bin" / "nvcc", "--version"], RUNTIME_SOURCES)

    def build(folder: Path) -> None:
        core = _compilations("instructions", *_FAST) | _compilations(".", *_FAST)
        host = _compilations("host", "-O1", f"-I{_toolkit() / 'include'}")
        _run_all((core | host).values(), folder, MissingError)
        run([*_CXX, "-shared", "-pthread", *core, "-o", RUNTIME_LIBRARY], folder)

    return cached("runtime", (*map(Path.read_bytes, sources), _FAST, host_cpu, nvcc), build)


def _compilations(part: str, *flags: str) -> dict[str, Command]:
    """The command that makes each object of one folder of the runtime."""
    compiler = *_CXX, "-fno-semantic-interposition", "-Wno-psabi", *flags
    paths = RUNTIME_SOURCES.glob(f"{part}/*.cpp")
    objects = {f"{path.parent.name}-{path.stem}.o": path for path in paths}
    return {name: [*compiler, "-c", path, "-o", name] for name, path in objects.items()}


def extension(job: Extension) -> Path:
    """A folder with the CUDA source, its PTX, and a library that launches on the emulator."""
    library = runtime() / RUNTIME_LIBRARY

    def build(folder: Path) -> None:
        (folder / CUDA_FILE).write_text(job.cuda, "utf-8")
        (folder / "main.cpp").write_text(job.cpp, "utf-8")
        (folder / "kept").mkdir()
        nvcc: Command = [_toolkit() / "bin" / "nvcc", "-std=c++20", *_for_b200(job.cuda_flags)]
        keep = "-lineinfo", "--keep", "--keep-dir", "kept", "-Xcompiler=-fPIC", "-w"
        commands: dict[str, Command] = {}
        if job.cuda:
            commands["cuda.o"] = [*nvcc, *keep, "-c", CUDA_FILE]
        if job.cpp.strip():
            includes = f"-I{_toolkit() / 'include'}", f"-I{_toolkit() / 'include' / 'cccl'}"
            commands["main.o"] = [*_CXX, *job.cpp_flags, *includes, "-c", "main.cpp"]
        _run_all(commands.values(), folder, SubmissionError)
        ptx = next((folder / "kept").glob("*.ptx"), None)
        (folder / PTX_FILE).write_bytes(ptx.read_bytes() if ptx else b"")
        shutil.rmtree(folder / "kept")

        objects: Command = [*commands, *runtime().glob("host-*.o"), library]
        link = *_CXX, "-shared", "-Wl,-Bsymbolic", "-o", LIBRARY_FILE
        run([*link, *objects, *job.link_flags], folder, SubmissionError)
        # A torch with CUDA has loaded the real libraries, which would answer such a call.
        if call := _CUDA_CALL.search(run(["nm", "--undefined-only", LIBRARY_FILE], folder)):
            raise UnsupportedError(f"a call of {call[0]}")
        for name in commands:
            (folder / name).unlink()

    return cached("extension", (job, library, _toolkit(), Path(__file__).read_bytes()), build)


def _for_b200(flags: Iterable[str]) -> list[str]:
    """Of the architectures that the flags ask for, keep only the one that a B200 would run."""
    text = " ".join(flags)
    asked = " ".join(_ARCHITECTURE.findall(text))
    usable = [name for name in ("100a", "100f", "100") if re.search(rf"_{name}\b", asked)]
    if asked and not usable and "native" not in asked:
        raise UnsupportedError(f"code built with {asked}, which is not for sm_100")
    name = usable[0] if usable else "100a"
    rest = shlex.split(_ARCHITECTURE.sub("", text))
    return [*rest, f"-gencode=arch=compute_{name},code=sm_{name}"]


def run(command: Command, folder: Path, error: type[Fp4subError] = MissingError) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        output = "\n".join((done.stdout + done.stderr).splitlines()[:40])
        raise error(f"{Path(command[0]).name} failed in {folder}:\n{output}")
    return done.stdout


def _run_all(commands: Iterable[Command], folder: Path, error: type[Fp4subError]) -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda command: run(command, folder, error), commands))
