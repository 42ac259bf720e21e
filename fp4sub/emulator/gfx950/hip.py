"""`load_inline`, building HIP for the host against the model in `model/`."""

import ctypes
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from fp4sub.boards.gpus import MI355X
from fp4sub.cache import cached
from fp4sub.emulator.gfx950 import memory
from fp4sub.emulator.reports import refuse
from fp4sub.emulator.source_map import compiling
from fp4sub.extensions import call
from fp4sub.extensions.call import Extension
from fp4sub.extensions.compilers import OUTPUT_FILE, CompilerError, clang, compile_file, run
from fp4sub.extensions.diagnostics import missing_header

MODEL = Path(__file__).with_name("model")
LIBRARY_FILE = "kernel.so"

# _FORTIFY_SOURCE would refuse a longjmp from one lane's stack to another's.
_FLAGS = "-std=c++17", "-O2", "-fPIC", "-w", "-U_FORTIFY_SOURCE"
_BEYOND_THE_MODEL = {
    r"<<<": "a launch with <<<>>>; it takes hipLaunchKernelGGL",
    r"\bextern\s+__shared__": "dynamic LDS",
    r"\b(?:__)?asm(?:__)?\b": "inline assembly in HIP",
}
_UNDECLARED = re.compile(r"(?:undeclared identifier|unknown builtin) '((?:__|hip)\w+)'")
_ListTensors = ctypes.CFUNCTYPE(ctypes.c_void_p)


class Libraries:
    """The libraries that one submission has built."""

    def __init__(self, submission: Path) -> None:
        self._submission = submission
        self._faults: list[ctypes.c_char_p] = []
        self._callback = _ListTensors(self._list_tensors)

    def load_inline(self, *arguments: Any, **keywords: Any) -> str:
        extension = call.load_inline(os.environ, *arguments, **keywords)
        if extension.is_python_module or "<torch/" in extension.cuda + extension.cpp:
            refuse('HIP with torch\'s headers; it takes `extern "C"` launchers, through ctypes')
        with compiling(extension, self._submission, MI355X.arch):
            path = str(_build(extension))
        library = ctypes.CDLL(path)
        callback = ctypes.cast(self._callback, ctypes.c_void_p)
        ctypes.c_void_p.in_dll(library, "model_list_tensors").value = callback.value
        self._faults.append(ctypes.c_char_p.in_dll(library, "model_fault"))
        return path

    def take_fault(self) -> str | None:
        """What went wrong in a launch since this was last called, even if no launcher asked."""
        message = None
        for fault in self._faults:
            message, fault.value = message or fault.value, None
        return message.decode() if message else None

    def _list_tensors(self) -> int:
        bounds = [bound for extent in memory.extents() if extent[1] for bound in extent]
        self._bounds = (ctypes.c_uint64 * (len(bounds) + 3))(*bounds)
        return ctypes.addressof(self._bounds)


def _build(extension: Extension) -> Path:
    for pattern, what in _BEYOND_THE_MODEL.items():
        if re.search(pattern, call.without_comments(extension.cuda)):
            refuse(what)
    flags = [flag for flag in extension.cuda_flags if flag.startswith(("-D", "-I"))]
    flags += (f"-I{folder}" for folder in (*extension.include_paths, MODEL))
    compiler = *clang(), *_FLAGS
    model = {path.name: path.read_text("utf-8") for path in sorted(MODEL.glob("*.cpp"))}
    try:
        builds = [
            compile_file(file, source, [*compiler, *own, "-x", "c++", "-c"])
            for sources, own in ((extension.sources, flags), (model, [f"-I{MODEL}"]))
            for file, source in sources.items()
        ]
    except CompilerError as error:
        undeclared = _UNDECLARED.search(error.log)
        if lack := missing_header(error.log) or (undeclared and undeclared[1]):
            refuse(f"HIP that uses {lack}")
        raise
    objects = (str(folder / OUTPUT_FILE) for folder in builds)
    link = *compiler, "-shared", "-Wl,-Bsymbolic", *objects, "-lstdc++", "-lm", "-o", LIBRARY_FILE
    return cached("libraries", link, partial(run, link)) / LIBRARY_FILE
