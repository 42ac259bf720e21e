"""`load_inline`, building for the emulator. The host code sees CPU tensors as its CUDA tensors."""

import ctypes
import importlib.util
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from fp4sub.emulator import build
from fp4sub.emulator.device import device
from fp4sub.emulator.refusal import UnsupportedError

_TORCH = Path(torch.__file__).parent
_STAND_INS = build.RUNTIME_SOURCES / "torch"
_INCLUDES = (
    _TORCH / "include",
    _TORCH / "include" / "torch" / "csrc" / "api" / "include",
    Path(sysconfig.get_path("include")),
)
_NVCC_FLAGS = (  # that torch adds
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
)

# What host code says about torch's CUDA device, and its meaning here. No line moves.
_AS_CPU = {
    r"#\s*include\s*[<\"](?:ATen|c10)/cuda/\w+\.h[>\"]": "#include <cuda_stand_ins.h>",
    r"(?<=[.>])is_cuda(?=\s*\()": "is_cpu",
    r"(?<=\.)cuda(?=\(\))": "cpu",
    r"\bkCUDA\b": "kCPU",
    r"\b(DeviceType|DispatchKey)::CUDA\b": r"\1::CPU",
    r"(TORCH_LIBRARY_IMPL\(\s*\w+\s*,\s*)CUDA\b": r"\1CPU",
    r"\.pinned_memory\(true\)|\.pin_memory\(\)": "",
}
_LIBRARY_CALL = re.compile(
    r"#\s*include\s*[<\"](cublas\w*|cudnn\w*)\.h|\b((?:at|torch)::(?:_scaled_|b|add)?m(?:m|atmul))\w*\("
)
_CUDA_LIBRARY = re.compile(r"-l(?:cu\w+|nv\w+|\w+_cuda)")


def _torch_flags(*libraries: str) -> tuple[str, ...]:
    folder = _TORCH / "lib"
    return f"-L{folder}", f"-Wl,-rpath,{folder}", *(f"-l{name}" for name in libraries)


def load_inline(
    holder: Path,
    /,
    name: str,
    cpp_sources: str | Sequence[str],
    cuda_sources: str | Sequence[str] | None = None,
    sycl_sources: object = None,
    functions: str | Sequence[str] | Mapping[str, str] | None = None,
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    *,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[str] | None = None,
    is_python_module: bool = True,
    no_implicit_headers: bool = False,
    **_: object,
) -> Any:
    """Takes torch's arguments after `holder`, the submission's file."""
    cpp, cuda = listed(cpp_sources), listed(cuda_sources)
    if not no_implicit_headers:
        cpp.insert(0, "#include <torch/extension.h>")
        if cuda:
            cuda[:0] = (f"#include <{h}>" for h in ("torch/types.h", "cuda.h", "cuda_runtime.h"))
    if functions is not None:
        cpp.append("PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {")
        cpp += (f'm.def("{function}", {function});' for function in listed(functions))
        cpp.append("}")

    own_includes = [Path(path).resolve() for path in extra_include_paths or ()]
    includes = (shlex.quote(f"-I{path}") for path in (*own_includes, _STAND_INS, *_INCLUDES))
    common = f"-DTORCH_EXTENSION_NAME={name}", "-DTORCH_API_INCLUDE_EXTENSION_H", *includes
    libraries = ("c10", "torch_cpu", "torch", *(["torch_python"] if is_python_module else []))
    own_libraries = (f for f in _split(extra_ldflags or ()) if not _CUDA_LIBRARY.fullmatch(f))
    headers = sorted((p, p.stat().st_mtime_ns) for d in own_includes for p in d.rglob("*.*h*"))
    library = device().load(
        build.Extension(
            cuda=_adapted("\n".join(cuda)),
            cpp=_adapted("\n".join(cpp)),
            cuda_flags=(*common, *_NVCC_FLAGS, *(extra_cuda_cflags or ())),
            cpp_flags=_split((*common, *(extra_cflags or ()))),
            link_flags=(*own_libraries, *_torch_flags(*libraries)),
            depends_on=f"{torch.__version__} {sys.version} {headers}",
        ),
        holder,
    )
    return _import(name, library) if is_python_module else library._name


def listed(texts: str | Iterable[str] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def without_comments(source: str) -> str:
    return re.sub(r"//.*|/\*(?s:.*?)\*/", "", source)


def _split(flags: Iterable[str]) -> tuple[str, ...]:
    """As the shell does when torch builds."""
    return tuple(shlex.split(" ".join(flags)))


def _adapted(source: str) -> str:
    if call := _LIBRARY_CALL.search(without_comments(source)):
        raise UnsupportedError(f"the library call {call[1] or call[2]}")
    for pattern, replacement in _AS_CPU.items():
        source = re.sub(pattern, replacement, source)
    return source


def _import(name: str, library: ctypes.CDLL) -> Any:
    spec = importlib.util.spec_from_file_location(name, library._name)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
