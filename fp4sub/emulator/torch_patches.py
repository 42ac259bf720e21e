"""What a submission sees of Python and torch while it runs on the emulator."""

import builtins
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
import torch.utils.cpp_extension

from fp4sub.boards.gpus import B200, Gpu
from fp4sub.emulator import inline
from fp4sub.emulator.placement import CpuAsCuda, making_host_tensors
from fp4sub.emulator.reports import refuse

# These bring kernels of their own, which never pass through nvcc.
_FOREIGN_PACKAGES = {
    "triton": "Triton",
    "cutlass": "the CuTe DSL",
    "cuda": "cuda-python",
    "cupy": "CuPy",
    "tilelang": "TileLang",
    "helion": "Helion",
    "flashinfer": "FlashInfer",
    "deep_gemm": "DeepGEMM",
}
_LIBRARY_CALLS = {
    *("_scaled_mm", "_scaled_mm_v2", "_scaled_grouped_mm", "_scaled_grouped_mm_v2", "_grouped_mm"),
    *("mm", "bmm", "addmm", "baddbmm", "mv", "matmul", "__matmul__", "einsum", "linear"),
}


Replacement = tuple[object, str, object]  # an owner, its attribute, and the new value


def _answer(value: object, *_: object, **__: object) -> object:
    return value


@contextmanager
def as_gpu(
    gpu: Gpu, replacements: Sequence[Replacement], on_call: Callable[[str], None] = lambda _: None
) -> Iterator[None]:
    """Make the CPU pass for torch's only GPU. `on_call` hears of each torch function by name."""
    model = f"AMD Instinct {gpu.name}" if gpu.is_amd else f"NVIDIA {gpu.name}"
    major, minor = gpu.capability
    properties = SimpleNamespace(name=model, major=major, minor=minor)
    properties.multi_processor_count = gpu.multiprocessors
    properties.gcnArchName = gpu.arch if gpu.is_amd else model
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": model,
        "get_device_capability": (major, minor),
        "get_device_properties": properties,
        "device": nullcontext(),
        **dict.fromkeys(("init", "set_device", "synchronize", "empty_cache")),
    }
    with ExitStack() as stack:
        for owner, name, value in (
            *replacements,
            (torch, "from_numpy", making_host_tensors(torch.from_numpy)),
            (torch, "frombuffer", making_host_tensors(torch.frombuffer)),
            *((torch.cuda, name, partial(_answer, value)) for name, value in answers.items()),
        ):
            stack.enter_context(patch.object(owner, name, value, create=True))
        stack.enter_context(CpuAsCuda(on_call))
        yield


def emulating(
    load_inline: Callable[..., object], on_import: Callable[[str], None]
) -> list[Replacement]:
    """What any emulator replaces. `on_import` hears of each package that the submission imports."""
    plain_import = builtins.__import__

    def watched_import(name: str, scope: Any = None, *rest: Any, **keywords: Any) -> Any:
        if scope and scope.get("__name__") == "submission":
            on_import(name.partition(".")[0])
        return plain_import(name, scope, *rest, **keywords)

    extensions = torch.utils.cpp_extension
    return [
        (builtins, "__import__", watched_import),
        (extensions, "load_inline", load_inline),
        (extensions, "load", partial(refuse, "cpp_extension.load; it takes load_inline")),
        (torch, "compile", partial(refuse, "the kernels of torch.compile")),
        (torch.cuda, "_compile_kernel", partial(refuse, "NVRTC (torch.cuda._compile_kernel)")),
        (torch.cuda, "CUDAGraph", partial(refuse, "torch.cuda.CUDAGraph")),
    ]


def torch_patches(submission: Path) -> AbstractContextManager[None]:
    """For the emulated B200."""
    replacements = emulating(partial(inline.load_inline, submission), _refuse_foreign_package)
    return as_gpu(B200, replacements, _refuse_library_call)


def _refuse_foreign_package(name: str) -> None:
    if name in _FOREIGN_PACKAGES:
        refuse(f"{_FOREIGN_PACKAGES[name]} (import {name})")


def _refuse_library_call(name: str) -> None:
    if name in _LIBRARY_CALLS:
        refuse(f"the library call torch.{name}")
