"""Set up Triton's interpreter to run whole submissions, and quickly."""

import dataclasses
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from threadpoolctl import threadpool_limits
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpretedFunction, TensorHandle, interpreter_builder

from fp4sub.emulator.gfx950.builder import Builder, dequantise
from fp4sub.errors import MissingError

OLDEST_TRITON = (3, 8)  # whose interpreter has tl.dot_scaled

_patched_modules: set[int] = set()


@cache
def install() -> None:
    """TRITON_INTERPRET=1 must have been set before Triton was first imported."""
    if tuple(map(int, triton.__version__.split(".")[:2])) < OLDEST_TRITON:
        raise MissingError(
            f"the interpreter of Triton {triton.__version__} lacks tl.dot_scaled. "
            "Install a later one: pip install 'triton>=3.8'"
        )
    interpreter_builder.__class__ = Builder
    # The test for overflow doubles the time, and outside debug mode nothing reads its result.
    options = dataclasses.replace(interpreter_builder.options, sanitize_overflow=False)
    interpreter_builder.options = options
    np.seterr(all="ignore")  # a GPU makes NaN without a word, as it does from the padding of scales
    threadpool_limits(1, "blas")  # on tiles this small, threads only wait for each other
    interpreter._e2m1_to_f32 = dequantise
    InterpretedFunction.warmup = lambda kernel, *examples, **_: _Warmed(kernel, examples)
    InterpretedFunction.__call__ = _call_from_kernel


class _Warmed:
    """Like a compiled kernel, it takes plain addresses for the tensors that it was warmed with."""

    def __init__(self, kernel: InterpretedFunction, examples: tuple[Any, ...]) -> None:
        self.kernel, self.examples = kernel, examples

    def __getitem__(self, grid: tuple[int, ...]) -> Callable[..., None]:
        return partial(self._launch, grid)

    def _launch(self, grid: tuple[int, ...], *arguments: Any) -> None:
        typed = [
            _pointer(argument, example.dtype)
            if isinstance(argument, int) and isinstance(example, torch.Tensor)
            else argument
            for argument, example in zip(arguments, self.examples, strict=True)
        ]
        self.kernel[grid](*typed)


def _pointer(address: int, dtype: torch.dtype) -> tl.tensor:
    kind = tl.pointer_type(getattr(tl, str(dtype).removeprefix("torch.")))
    return tl.tensor(TensorHandle(np.array([address], np.uint64), kind), kind)


def _call_from_kernel(function: InterpretedFunction, *args: Any, **kwargs: Any) -> Any:
    """Programs load the same tiles over and over, so a call without effects is made only once."""
    if id(function.fn.__globals__) not in _patched_modules:  # Triton would do this at every call
        _patched_modules.add(id(function.fn.__globals__))
        interpreter._patch_lang(function.fn)
    key = (function, *kwargs, *map(_scalar_key, (*args, *kwargs.values())))
    if key in interpreter_builder.results:
        return interpreter_builder.results[key]
    effects = interpreter_builder.effects
    result = function.rewrite()(*args, **kwargs)
    if None not in key and effects == interpreter_builder.effects:
        interpreter_builder.results[key] = result
    return result


def _scalar_key(argument: Any) -> tuple[Any, Any] | None:
    if isinstance(argument, tl.tensor) and not argument.type.is_block():
        return str(argument.type), argument.handle.data.tobytes()
    if isinstance(argument, int | str | InterpretedFunction | None):
        return type(argument), argument
    return None
