"""Torch's extensions, built for the emulator. Their host code sees CPU tensors as CUDA tensors."""

import ctypes
import importlib.util
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import torch

from fp4sub.boards.gpus import B200
from fp4sub.emulator import build
from fp4sub.emulator.device import device
from fp4sub.emulator.reports import UnsupportedError
from fp4sub.emulator.source_map import SourceMap, compiling
from fp4sub.extensions import call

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
_LIBRARIES = Path(torch.__file__).with_name("lib")
_LINK_TORCH = f"-L{_LIBRARIES}", f"-Wl,-rpath,{_LIBRARIES}", "-lc10", "-ltorch_cpu"
_STAND_INS = build.RUNTIME_SOURCES / "torch"


@cache
def adopt_tensors() -> None:
    """From now on, every tensor that torch allocates is in the emulator's global memory."""
    source, flags = "#include <allocator.cpp>", (f"-I{_STAND_INS}", "-O1")
    allocator = call.Extension(cpp=source, cpp_flags=flags, link_flags=_LINK_TORCH)
    device().load(allocator).emu_adopt_tensors()


def load_inline(holder: Path, /, *arguments: Any, **keywords: Any) -> Any:
    """Takes torch's arguments after `holder`, the submission's file."""
    extension = call.load_inline(os.environ, *arguments, **keywords)
    link_flags = (flag for flag in extension.link_flags if not _CUDA_LIBRARY.fullmatch(flag))
    adapted = extension._replace(
        cuda=_adapted(extension.cuda),
        cpp=_adapted(extension.cpp),
        include_paths=(*extension.include_paths, str(_STAND_INS)),
        link_flags=(*link_flags, *_LINK_TORCH, "-ltorch", "-ltorch_python"),
    )
    with compiling(extension, holder, B200.arch):
        library = device().load(adapted, SourceMap(extension.cuda, holder))
    return _import(extension.name, library) if extension.is_python_module else library._name


def _adapted(source: str) -> str:
    if found := _LIBRARY_CALL.search(call.without_comments(source)):
        raise UnsupportedError(f"the library call {found[1] or found[2]}")
    for pattern, replacement in _AS_CPU.items():
        source = re.sub(pattern, replacement, source)
    return source


def _import(name: str, library: ctypes.CDLL) -> Any:
    spec = importlib.util.spec_from_file_location(name, library._name)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
