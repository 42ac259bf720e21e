"""Judge outputs as the boards do: every element within the tolerance."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from fp4sub.harness.problems.problem import Expected, tensors_in

_MAP_SIZE = 12, 64  # at most, in rows and columns of text


def passing_dtype(outputs: list[Any], dtype: torch.dtype) -> torch.dtype:
    """The boards compare only values, so outputs that are all fp32 pass there too."""
    found = {tensor.dtype for tensor in tensors_in(outputs)}
    return torch.float32 if found == {torch.float32} else dtype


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
    wrong = excess > 1
    if not wrong.any():
        return None
    worst = tuple(int(i) for i in torch.unravel_index(excess.argmax(), excess.shape))
    return (
        f"{int(wrong.sum()):,} of {got.numel():,} values are wrong. The worst is at {list(worst)}: "
        f"{float(got[worst]):.6g}, for {float(wanted.value[worst]):.6g}.\n{tile_map(wrong)}"
    )


def tile_map(wrong: Tensor) -> str:
    """Where in an [m, n] or [m, n, l] output the wrong values are, with batches side by side."""
    flat = wrong.reshape(*wrong.shape[:2], -1).transpose(1, 2).flatten(1).float().cpu()
    tile = [
        1 << (math.ceil(size / limit) - 1).bit_length()
        for size, limit in zip(flat.shape, _MAP_SIZE, strict=True)
    ]
    shares = avg_pool2d(flat[None], tile, ceil_mode=True)[0]
    rows = (
        f"{index * tile[0]:>7} " + "".join(".x#"[(share > 0) + (share > 0.9)] for share in row)
        for index, row in enumerate(shares.tolist())
    )
    legend = f"  Tiles of {tile[0]} × {tile[1]}, in which . none, x some or # nearly all are wrong:"
    return "\n".join((legend, *rows))
