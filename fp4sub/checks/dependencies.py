"""What a build needs and will not find on the runner: the user's own headers, and symbols."""

import ctypes
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fp4sub.cache import headers_read
from fp4sub.checks.findings import Finding
from fp4sub.extensions.call import Extension, without_comments
from fp4sub.extensions.compilers import (
    INCLUDE_VARIABLES,
    OUTPUT_FILE,
    demangle,
    run,
    torch_includes,
)
from fp4sub.extensions.diagnostics import RUNNER_HEADER

INLINE_IT = "Put its text in the source. If the file itself writes it, pass --import."

_INCLUDE = re.compile(r'[ \t]*#[ \t]*include[ \t]*[<"]([^>"]+)')
_INSTALLED = re.compile(r"/usr/include/|/usr/local/cuda|/opt/rocm|.*/nvidia/cu\d+/")
# What torch, Python, the C++ library and the vendors' libraries define.
_LIBRARY_NAME = re.compile(
    r"(std|at|c10d?|torch|caffe2|pybind11|fmt)::|_|THP|Py|aoti_|omp_|hsa_|roc[a-z]+_"
    r"|(cu|cuda|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nv[a-z]*|hip[a-z]*)[A-Z]"
)
_KNOWN_LIBRARY = re.compile(r"-[LW].*|-l(cu|nv|hip|amdhip|roc|torch|c10).*|-l(m|dl|pthread)")


def local_headers(
    extension: Extension, source: str, flags: Sequence[str], folder: Path, imported_at: float
) -> Iterator[tuple[int, str]]:
    """Each line of `source` whose header the build in `folder` found among the user's own files.

    One that is newer than `imported_at` was written by the submission, as it will be on the runner.
    """
    searched = [*extension.include_paths, *re.findall(r"(?<!\S)-I ?(\S+)", " ".join(flags))]
    for variable in INCLUDE_VARIABLES:
        searched += os.environ.get(variable, "").split(os.pathsep)
    for number, line in enumerate(without_comments(source).split("\n"), 1):
        if (include := _INCLUDE.match(line)) and not RUNNER_HEADER.fullmatch(include[1]):
            paths = (Path(folder, place, include[1]) for place in searched)
            own = {p for p in paths if _is_users_own(p) and p.stat().st_mtime < imported_at}
            if own and own & headers_read(folder):
                yield number, include[1]


def _is_users_own(header: Path) -> bool:
    installed = _INSTALLED.match(str(header)) or any(map(header.is_relative_to, torch_includes()))
    return header.is_file() and not installed


def check_symbols(extension: Extension, folders: Sequence[Path]) -> Iterator[Finding]:
    """`folders` hold all of the extension's objects."""
    defined: set[str] = set()
    used: set[str] = set()
    for folder in folders:
        listing = run(["nm", "--portability", "--extern-only", folder / OUTPUT_FILE])
        for symbol, kind in re.findall(r"^(\S+) (\w)\b", listing, re.MULTILINE):
            (used if kind == "U" else defined).add(symbol)

    initialiser = f"PyInit_{extension.name or '.+'}"
    if extension.is_python_module and not any(re.fullmatch(initialiser, s) for s in defined):
        yield Finding(
            "symbols",
            "nothing defines the Python module that load_inline imports. Pass functions=[...], "
            "write PYBIND11_MODULE(TORCH_EXTENSION_NAME, m), or pass is_python_module=False.",
        )
    if not all(map(_KNOWN_LIBRARY.fullmatch, extension.link_flags)):
        return  # another library may define anything

    words = set(re.findall(r"\w+", extension.cuda + extension.cpp))
    for symbol in sorted(used - defined):
        name = demangle(symbol)
        bare = re.match(r"(?:\w+::)*(\w+)(?=$|[<\[])", name)
        if not bare or bare[1] not in words or _LIBRARY_NAME.match(name):
            continue
        if not hasattr(ctypes.CDLL(None), symbol):  # which has the C library
            yield Finding(
                "symbols",
                f"{run(['c++filt', symbol]).strip()} is used, but nothing defines it. Give the "
                'declaration and the definition the same name, parameters and extern "C".',
            )
