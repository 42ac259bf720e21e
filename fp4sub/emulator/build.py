"""Build the runtime, and CUDA sources against it. A hash of its inputs names each build."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fp4sub.emulator.ptx import UnsupportedError
from fp4sub.errors import Fp4subError, MissingError, SubmissionError
from fp4sub.toolchain import cache_dir, cuda_home

RUNTIME_SOURCES = Path(__file__).with_name("runtime")
RUNTIME_LIBRARY = "libfp4sub_emulator.so"
CUDA_FILE, PTX_FILE, LIBRARY_FILE = "cuda.cu", "cuda.ptx", "extension.so"

_CXX = "g++", "-std=c++20", "-fPIC"
_FAST = "-O3", "-march=native", "-fno-math-errno", "-fno-trapping-math"
_VISIBILITY = "-fno-semantic-interposition", "-Wno-psabi"
_ARCHITECTURE = re.compile(
    r"(?:^|(?<=\s))--?(?:gencode|generate-code|arch|gpu-architecture|code|gpu-code)[= ]\S+"
)

Command = Sequence[str | Path]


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

    def build(folder: Path) -> None:
        def compile_all(part: str, *flags: str) -> list[Command]:
            return [
                [*_CXX, *_VISIBILITY, *flags, "-c", path, "-o", f"{path.parent.name}-{path.stem}.o"]
                for path in RUNTIME_SOURCES.glob(f"{part}/*.cpp")
            ]

        core = compile_all("instructions", *_FAST) + compile_all(".", *_FAST)
        host = compile_all("host", "-O1", f"-I{_toolkit() / 'include'}")
        _run_all(core + host, folder, MissingError)
        run([*_CXX, "-shared", "-pthread", *(c[-1] for c in core), "-o", RUNTIME_LIBRARY], folder)

    inputs = (*map(Path.read_text, sources), *_FAST, host_cpu, _toolkit_version())
    return cached("runtime", inputs, build)


def extension(job: Extension) -> Path:
    """A folder with the CUDA source, its PTX, and a library that launches on the emulator."""
    library = runtime() / RUNTIME_LIBRARY

    def build(folder: Path) -> None:
        (folder / CUDA_FILE).write_text(job.cuda)
        (folder / "main.cpp").write_text(job.cpp)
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
        (folder / PTX_FILE).write_text(ptx.read_text() if ptx else "")
        shutil.rmtree(folder / "kept")

        objects: Command = [*commands, *runtime().glob("host-*.o"), library]
        link = *_CXX, "-shared", "-Wl,-Bsymbolic", "-o", LIBRARY_FILE
        run([*link, *objects, *job.link_flags], folder, SubmissionError)
        for name in commands:
            (folder / name).unlink()

    inputs = repr(job), str(library), str(_toolkit()), Path(__file__).read_text()
    return cached("extension", inputs, build)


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


@cache
def _toolkit() -> Path:
    return cuda_home()


def _toolkit_version() -> str:
    return run([_toolkit() / "bin" / "nvcc", "--version"], RUNTIME_SOURCES)


def cached(kind: str, inputs: Iterable[str], build: Callable[[Path], None]) -> Path:
    """The system releases the lock if the build is killed, and the next one starts afresh."""
    digest = hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:20]
    folder = cache_dir() / "emulator" / f"{kind}-{digest}"
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / "complete").touch()
    return folder


def run(command: Command, folder: Path, error: type[Fp4subError] = MissingError) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        output = "\n".join((done.stdout + done.stderr).splitlines()[:40])
        raise error(f"{Path(command[0]).name} failed in {folder}:\n{output}")
    return done.stdout


def _run_all(commands: Iterable[Command], folder: Path, error: type[Fp4subError]) -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda command: run(command, folder, error), commands))
