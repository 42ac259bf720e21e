"""Whether Python could load the library that an extension's objects make."""

import ctypes
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fp4sub.checks.findings import Finding
from fp4sub.extensions.call import Extension
from fp4sub.extensions.compilers import OUTPUT_FILE, demangle, run

# What torch, Python, the C++ library and the vendors' libraries define.
_LIBRARY_NAME = re.compile(
    r"(std|at|c10d?|torch|caffe2|pybind11|fmt)::|_|THP|Py|aoti_|omp_|hsa_|roc[a-z]+_"
    r"|(cu|cuda|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nv[a-z]*|hip[a-z]*)[A-Z]"
)
_KNOWN_LIBRARY = re.compile(r"-[LW].*|-l(cu|nv|hip|amdhip|roc|torch|c10).*|-l(m|dl|pthread)")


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
