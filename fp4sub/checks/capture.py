"""Run a submission without building or launching anything. Only a child process imports this."""

import ctypes
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import torch
import torch.utils.cpp_extension

from fp4sub.boards import Destination, Gpu, Target
from fp4sub.checks.inline import InlineCall
from fp4sub.emulator.torch_patches import Replacement, as_gpu
from fp4sub.errors import MissingError, SubmissionError
from fp4sub.extensions.call import load_inline
from fp4sub.harness.backends import load_submission
from fp4sub.harness.problems import problem_for


def inline_calls(path: Path, target: Destination) -> Iterator[InlineCall]:
    """Some files build on their first call, so it is called on the smallest test, if any."""
    os.chdir(path.parent)
    inputs = []
    if isinstance(target, Target):
        shape = min(target.board.tests, key=target.board.flops)
        inputs.append(problem_for(target.board).generate(shape, "board", torch.Generator()))
    with without_building(path, target.gpu) as calls:
        try:
            custom_kernel = load_submission(path)
        except SubmissionError as error:
            if isinstance(cause := error.__context__, ModuleNotFoundError):
                raise MissingError(f"this machine lacks the module {cause.name}.") from None
            raise
        with suppress(Exception):  # it may well stumble over what the stand-ins return
            for data in inputs:
                custom_kernel(data)
    yield from dict.fromkeys(calls)


@contextmanager
def without_building(
    path: Path, gpu: Gpu, more: Sequence[Replacement] = ()
) -> Iterator[list[InlineCall]]:
    """Collect the calls of `load_inline`. The libraries that the file opens do nothing."""
    calls: list[InlineCall] = []
    plain_open, plain_operator = ctypes.CDLL, torch._ops._OpNamespace.__getattr__

    def is_for_the_file() -> bool:
        return sys._getframe(2).f_code.co_filename == str(path)

    def record(*arguments: Any, **keywords: Any) -> MagicMock:
        frames = [frame for frame in traceback.extract_stack() if frame.filename == str(path)]
        extension = load_inline(os.environ, *arguments, **keywords)
        calls.append(InlineCall(frames[-1].lineno or 0, extension))
        return MagicMock()

    def open_library(*arguments: Any, **keywords: Any) -> Any:
        if is_for_the_file():  # its launchers report no error
            return MagicMock(**{"__getitem__.return_value.return_value": None})
        return plain_open(*arguments, **keywords)

    def find_operator(namespace: Any, name: str) -> Any:
        if calls and is_for_the_file() and not hasattr(namespace, name):
            return MagicMock()  # which one of the libraries would have registered
        return plain_operator(namespace, name)

    sys.modules.update(utils=MagicMock(), reference=MagicMock())  # the runner supplies them
    replacements = [
        (torch.utils.cpp_extension, "load_inline", record),
        (torch._ops._OpNamespace, "__getattr__", find_operator),
        (ctypes, "CDLL", open_library),
    ]
    with as_gpu(gpu, [*replacements, *more]):
        yield calls
