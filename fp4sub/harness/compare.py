"""Judge what a call did: its values, as the boards do, and what it left of other tensors."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from fp4sub.harness.problems.problem import Data, Expected, bits, tensors_in

_MAP_SIZE = 12, 64  # at most, in rows and columns of text
_FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64


class KeptOutputs:
    """Holds on to what a series of calls return, as a board does, with a copy of each output."""

    def __init__(self) -> None:
        self.calls = 0
        self.own_bytes = 0  # of the outputs that are not in a buffer that their call was given
        self.shared: str | None = None
        self._given: set[int] = set()
        self._returned: list[tuple[Any, list[int]]] = []  # with the addresses that it held
        self._outputs: dict[int, tuple[int, Tensor, Tensor]] = {}  # call, output, copy; by address

    def begin_call(self, buffers: list[Tensor]) -> None:
        """It is given these buffers to write to, so earlier outputs in them are let go."""
        self.calls += 1
        self._given = set(map(_storage, buffers))
        for address, (_, output, _) in list(self._outputs.items()):
            if _storage(output) in self._given:
                del self._outputs[address]

    def add(self, returned: Any) -> None:
        self._returned.append((returned, _addresses(returned)))
        for output in filter(Tensor.numel, tensors_in(returned)):
            if earlier := self._outputs.get(output.data_ptr()):
                self.shared = f"calls {earlier[0]} and {self.calls} return the same buffer"
            if _storage(output) not in self._given:
                self.own_bytes += output.nbytes
            self._outputs[output.data_ptr()] = self.calls, output, output.clone()

    def sharing(self) -> str | None:
        """How a later call came to change what an earlier one returned, if one did."""
        if self.shared:
            return self.shared
        if any(_addresses(returned) != held for returned, held in self._returned):
            return "a later call put other tensors into what an earlier one returned"
        for call, output, copy in self._outputs.values():
            if not torch.equal(output, copy):
                return f"a later call wrote over the output of call {call}"
        return None


def _addresses(returned: Any) -> list[int]:
    return [tensor.data_ptr() for tensor in tensors_in(returned) if tensor.numel()]


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def overlap(returned: Any) -> bool:
    """Whether two of the tensors in it start at the same address."""
    addresses = _addresses(returned)
    return len(set(addresses)) < len(addresses)


def changed_input(data: Data, original: Data, output_buffers: list[Tensor]) -> str | None:
    pairs = zip(tensors_in(data), tensors_in(original), strict=True)
    for index, (tensor, content) in enumerate(pairs):
        is_input = not any(tensor is buffer for buffer in output_buffers)
        if is_input and not torch.equal(bits(tensor), bits(content)):
            return f"it changed an input: tensor {index} of `data`, {list(tensor.shape)}"
    return None


def other_dtype(outputs: list[Tensor], usual: torch.dtype) -> str | None:
    for output in outputs:
        if output.dtype != usual:
            return f"it returns {output.dtype}, not {usual}. The board compares only the values."
    return None


def mismatch(outputs: list[Any], expected: list[Expected], tolerance: float) -> str | None:
    """What is wrong with `outputs`, if anything."""
    if len(outputs) != len(expected):
        return f"it returned {len(outputs)} outputs, not {len(expected)}"
    for index, (got, wanted) in enumerate(zip(outputs, expected, strict=True)):
        if failure := _mismatch(got, wanted, tolerance):
            return f"group {index}: {failure}" if len(expected) > 1 else failure
    return None


def _mismatch(got: Any, wanted: Expected, tolerance: float) -> str | None:
    if not isinstance(got, Tensor):
        return f"it returned {type(got).__name__}, not a tensor"
    if got.dtype not in _FLOATS:
        return f"it returned {got.dtype}, not floats of 16 bits or more"
    if got.shape != wanted.value.shape:
        return f"it returned the shape {list(got.shape)}, not {list(wanted.value.shape)}"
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
