"""Judge outputs as the boards do: every element within the tolerance."""

from typing import Any

import torch
from torch import Tensor

from fp4sub.harness.problems.problem import Expected


def mismatch(
    outputs: list[Any], expected: list[Expected], dtype: torch.dtype, tolerance: float
) -> str | None:
    """What is wrong with `outputs`, if anything."""
    if len(outputs) != len(expected):
        return f"it returned {len(outputs)} outputs, not {len(expected)}"
    for index, (got, wanted) in enumerate(zip(outputs, expected, strict=True)):
        if failure := _mismatch(got, wanted, dtype, tolerance):
            return f"group {index}: {failure}" if len(expected) > 1 else failure
    return None


def _mismatch(got: Any, wanted: Expected, dtype: torch.dtype, tolerance: float) -> str | None:
    if not isinstance(got, Tensor):
        return f"it returned {type(got).__name__}, not a tensor"
    if got.dtype != dtype or got.shape != wanted.value.shape:
        return f"it returned {got.dtype} {list(got.shape)}, not {dtype} {list(wanted.value.shape)}"
    got = got.to(wanted.value)
    allowed = tolerance + tolerance * wanted.value.abs() + wanted.allowance
    excess = ((got - wanted.value).abs() / allowed).nan_to_num(torch.inf)
    wrong = int((excess > 1).sum())
    if not wrong:
        return None
    worst = tuple(int(i) for i in torch.unravel_index(excess.argmax(), excess.shape))
    return (
        f"{wrong:,} of {got.numel():,} values are wrong. The worst is {float(got[worst]):.6g} "
        f"at {list(worst)}, for {float(wanted.value[worst]):.6g}"
    )
