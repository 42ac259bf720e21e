"""What a submission sees of Python and torch while it runs on the emulated MI355X."""

import ctypes
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any

import torch

from fp4sub.boards.gpus import MI355X
from fp4sub.emulator.gfx950 import memory
from fp4sub.emulator.gfx950.hip import Libraries
from fp4sub.emulator.refusal import refuse
from fp4sub.emulator.torch_patches import as_gpu, emulating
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


def torch_patches(libraries: Libraries) -> AbstractContextManager[None]:
    replacements = [
        *emulating(libraries.load_inline, _before_import),
        (torch.Tensor, "data_ptr", memory.address_of),
        (torch.Tensor, "new_empty", _poisoned(torch.Tensor.new_empty)),
        (torch, "empty", _poisoned(torch.empty)),
        (torch, "empty_like", _poisoned(torch.empty_like)),
    ]
    return as_gpu(PROPERTIES, replacements)


def _before_import(package: str) -> None:
    if package == "aiter":
        refuse("aiter's kernels (import aiter)")
    if package == "triton":
        require("triton")
        os.environ.update(_INTERPRET)
        from fp4sub.emulator.gfx950 import interpreter

        interpreter.install()


def _poisoned(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """New memory holds NaN, so that anything that a kernel forgets to write shows."""

    def poisoned(*arguments: Any, **keywords: Any) -> torch.Tensor:
        tensor = allocate(*arguments, **keywords)
        if not tensor.is_meta:
            ctypes.memset(tensor.data_ptr(), 0xFF, tensor.nbytes)
        return tensor

    return poisoned
