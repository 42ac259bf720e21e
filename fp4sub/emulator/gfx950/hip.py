"""`load_inline`, building HIP for the host against the model in `model/`."""

import ctypes
import re
from collections.abc import Sequence
from pathlib import Path

from fp4sub.cache import cached
from fp4sub.clang import clang
from fp4sub.emulator.build import run
from fp4sub.emulator.gfx950 import memory
from fp4sub.emulator.inline import listed, without_comments
from fp4sub.emulator.refusal import refuse
from fp4sub.errors import SubmissionError

MODEL = Path(__file__).with_name("model")
SOURCE_FILE, LIBRARY_FILE = "kernel.cpp", "kernel.so"

# _FORTIFY_SOURCE would refuse a longjmp from one lane's stack to another's.
_FLAGS = "-std=c++17", "-O2", "-fPIC", "-shared", "-w", "-U_FORTIFY_SOURCE", "-Wl,-Bsymbolic"
_BEYOND_THE_MODEL = {
    r"<<<": "a launch with <<<>>>; it takes hipLaunchKernelGGL",
    r"\bextern\s+__shared__": "dynamic LDS",
    r"\b(?:__)?asm(?:__)?\b": "inline assembly in HIP",
}
_UNDECLARED = re.compile(r"(?:undeclared identifier|unknown builtin) '((?:__|hip)\w+)'")
_MISSING_HEADER = re.compile(r"'(\S+)' file not found")
_ListTensors = ctypes.CFUNCTYPE(ctypes.c_void_p)


class Libraries:
    """The libraries that one submission has built."""

    def __init__(self, submission: Path) -> None:
        self._submission = submission
        self._faults: list[ctypes.c_char_p] = []
        self._callback = _ListTensors(self._list_tensors)

    def load_inline(
        self,
        name: str,
        cpp_sources: str | Sequence[str],
        cuda_sources: str | Sequence[str] | None = None,
        *_: object,
        extra_cuda_cflags: Sequence[str] | None = None,
        is_python_module: bool = True,
        no_implicit_headers: bool = False,
        **__: object,
    ) -> str:
        if is_python_module or not no_implicit_headers:
            refuse('HIP with torch\'s headers; it takes `extern "C"` launchers, through ctypes')
        source = "\n".join(listed(cuda_sources) + listed(cpp_sources))
        macros = [flag for flag in extra_cuda_cflags or () if flag.startswith("-D")]
        path = str(_build(self._line_directive(source) + source, macros))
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

    def _line_directive(self, source: str) -> str:
        """So that the compiler's messages name the submission's lines."""
        text = self._submission.read_text("utf-8", "replace")
        before, found, _ = text.partition(source.rstrip())
        line = before.count("\n") + 1
        return f'#line {line} "submission.py"\n' if found else ""

    def _list_tensors(self) -> int:
        bounds = [bound for extent in memory.extents() if extent[1] for bound in extent]
        self._bounds = (ctypes.c_uint64 * (len(bounds) + 3))(*bounds)
        return ctypes.addressof(self._bounds)


def _build(source: str, macros: Sequence[str]) -> Path:
    for pattern, what in _BEYOND_THE_MODEL.items():
        if re.search(pattern, without_comments(source)):
            refuse(what)
    units = SOURCE_FILE, *sorted(map(str, MODEL.glob("*.cpp")))
    command = [*clang().command, *_FLAGS, *macros, f"-I{MODEL}", *units, "-o", LIBRARY_FILE]

    def build(folder: Path) -> None:
        (folder / SOURCE_FILE).write_text(source, "utf-8")
        try:
            run([*command, "-lstdc++", "-lm"], folder, SubmissionError)
        except SubmissionError as error:
            if lack := _MISSING_HEADER.search(str(error)) or _UNDECLARED.search(str(error)):
                refuse(f"HIP that uses {lack[1]}")
            raise

    model = map(Path.read_bytes, sorted(MODEL.rglob("*.*")))
    return cached("gfx950", (source, command, clang().version, *model), build) / LIBRARY_FILE
