"""What a submission sees of Python and torch while it runs on the emulated MI355X."""

import builtins
import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import torch.utils.cpp_extension

from fp4sub.boards.gpus import MI355X
from fp4sub.emulator.gfx950 import memory
from fp4sub.emulator.gfx950.hip import Libraries
from fp4sub.emulator.gfx950.refusal import refuse
from fp4sub.emulator.surroundings import as_gpu
from fp4sub.toolchain import require

PROPERTIES = SimpleNamespace(
    name="AMD Instinct MI355X",
    gcnArchName=MI355X.arch,
    major=9,
    minor=5,
    multi_processor_count=MI355X.multiprocessors,
)
# The second lets an error in a kernel through with its own traceback, and so with its line.
_INTERPRET = {"TRITON_INTERPRET": "1", "TRITON_FRONT_END_DEBUGGING": "1"}


@contextmanager
def surroundings(submission: Path, libraries: Libraries) -> Iterator[None]:
    plain_import = builtins.__import__

    def checked_import(name: str, scope: Any = None, *rest: Any, **keywords: Any) -> Any:
        if scope and scope.get("__file__") == str(submission):
            if name.partition(".")[0] == "aiter":
                refuse(f"aiter's kernels (import {name})")
            if name.partition(".")[0] == "triton":
                require("triton")
                os.environ.update(_INTERPRET)
                from fp4sub.emulator.gfx950 import interpreter

                interpreter.install()
        return plain_import(name, scope, *rest, **keywords)

    extensions = torch.utils.cpp_extension
    replacements = [
        (builtins, "__import__", checked_import),
        (extensions, "load_inline", libraries.load_inline),
        (extensions, "load", partial(refuse, "cpp_extension.load; it takes load_inline")),
        (torch.cuda, "CUDAGraph", partial(refuse, "torch.cuda.CUDAGraph")),
        (torch.Tensor, "data_ptr", memory.address_of),
        (torch.Tensor, "new_empty", _poisoned(torch.Tensor.new_empty)),
        (torch, "empty", _poisoned(torch.empty)),
        (torch, "empty_like", _poisoned(torch.empty_like)),
    ]
    with as_gpu(PROPERTIES, replacements):
        yield


def _poisoned(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """New memory holds NaN, so that anything that a kernel forgets to write shows."""

    def poisoned(*arguments: Any, **keywords: Any) -> torch.Tensor:
        tensor = allocate(*arguments, **keywords)
        if tensor.is_cpu:
            ctypes.memset(tensor.data_ptr(), 0xFF, tensor.nbytes)
        return tensor

    return poisoned
