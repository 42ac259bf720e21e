"""The backend that runs MI355X submissions on the CPU, and what they see of torch there."""

import ctypes
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch

from fp4sub.boards.gpus import MI355X
from fp4sub.emulator.gfx950 import memory
from fp4sub.emulator.gfx950.hip import Libraries
from fp4sub.emulator.reports import Schedule, refuse
from fp4sub.emulator.torch_patches import as_gpu, emulating
from fp4sub.harness.backends import Call, Emulator
from fp4sub.harness.problems.problem import Data
from fp4sub.toolchain import require

BLIND_SPOTS = (
    "speed, the code that Triton and clang generate for gfx950, the real inline conversion and "
    "scaled MFMA (it runs models of them), or the HIP launcher's build under ROCm 7.1"
)
# The second lets an error in a kernel through with its own traceback, and so with its line.
_INTERPRET = {"TRITON_INTERPRET": "1", "TRITON_FRONT_END_DEBUGGING": "1"}


class EmulatedMI355X(Emulator):
    def __init__(self) -> None:
        super().__init__("MI355X on the CPU", BLIND_SPOTS)

    def load(self, path: Path) -> None:
        self._libraries = Libraries(path)
        with _torch_patches(self._libraries):
            super().load(path)

    def call(self, data: Data, schedule: Schedule | None = None, seed: int = 0) -> Call:
        with _torch_patches(self._libraries):
            call = super().call(data)
        fault = self._libraries.take_fault()
        return Call(failure=fault) if fault else call


def _torch_patches(libraries: Libraries) -> AbstractContextManager[None]:
    replacements = [
        *emulating(libraries.load_inline, _before_import),
        (torch.Tensor, "data_ptr", memory.address_of),
        (torch.Tensor, "new_empty", _poisoned(torch.Tensor.new_empty)),
        (torch, "empty", _poisoned(torch.empty)),
        (torch, "empty_like", _poisoned(torch.empty_like)),
    ]
    return as_gpu(MI355X, replacements)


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
