"""The operations of Triton's interpreter, with what they lack: FP4 conversion, rounding, bounds."""

import re
from bisect import bisect
from collections.abc import Hashable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import triton.language as tl
from numpy.typing import NDArray
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from fp4sub.emulator.gfx950 import memory
from fp4sub.emulator.reports import refuse

_CONVERSION = re.compile(r"v_cvt_scalef32_pk_fp4_(bf16 \$0, \$1, \$2|f32 \$0, \$1, \$2, \$3)")
_MAGNITUDES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
_MIDPOINTS = (_MAGNITUDES[:-1] + _MAGNITUDES[1:]) / 2
_VALUES = np.concatenate([_MAGNITUDES, -_MAGNITUDES]).astype(np.float32)
_PAIRS = np.stack([np.tile(_VALUES, 16), np.repeat(_VALUES, 16)], axis=-1).view(np.uint64).ravel()


class Builder(InterpreterBuilder):  # type: ignore[misc]
    effects: int  # how often this launch has done more than read memory and compute
    results: dict[Hashable, Any]  # of calls that had no effects; valid while memory stays as read

    def set_grid_dim(self, *grid: int) -> None:
        """Each launch starts with this."""
        super().set_grid_dim(*grid)
        self.effects, self.results = 0, {}
        self._extents = memory.extents()
        self._read: set[int] = set()

    def create_get_program_id(self, axis: int) -> Any:
        self.effects += 1
        return super().create_get_program_id(axis)

    def create_print(self, *arguments: Any) -> Any:
        self.effects += 1
        return super().create_print(*arguments)

    def create_atomic_cas(self, pointers: TensorHandle, *rest: Any) -> Any:
        self._write(pointers, np.True_)
        return super().create_atomic_cas(pointers, *rest)

    def create_atomic_rmw(self, kind: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        self._write(pointers, mask.data)
        return super().create_atomic_rmw(kind, pointers, value, mask, *rest)

    def create_masked_store(self, pointers: TensorHandle, value: Any, mask: Any, *rest: Any) -> Any:
        self._write(pointers, mask.data)
        return super().create_masked_store(pointers, value, mask, *rest)

    def create_masked_load(self, pointers: TensorHandle, mask: TensorHandle, *rest: Any) -> Any:
        self._read |= self._tensor_at("load", pointers, mask.data)
        return super().create_masked_load(pointers, mask, *rest)

    def create_fp_trunc(self, source: TensorHandle, kind: Any) -> Any:
        """Round to bf16 as GPUs do. The interpreter would truncate."""
        if kind.scalar != tl.bfloat16:
            return super().create_fp_trunc(source, kind)
        rounded = torch.tensor(source.data).bfloat16().view(torch.uint16)
        return TensorHandle(rounded.numpy(), tl.bfloat16)

    def create_inline_asm(self, text: str, _: str, operands: Any, kinds: Any, *rest: Any) -> Any:
        if not _CONVERSION.fullmatch(text.strip()):
            refuse(f"the inline assembly {text!r}")
        *values, scales = (operand.data.view(np.uint32) for operand in operands)
        if len(values) == 1:
            values = [values[0] << 16, values[0] & 0xFFFF0000]
        low, high = (_nearest_codes(bits, scales) for bits in values)
        # The instruction leaves the other three bytes of its register as they happened to be.
        result = TensorHandle((0xA5A5A500 | high << 4 | low).astype(np.uint32), tl.uint32)
        return SimpleNamespace(get_result=lambda _: self.create_bitcast(result, kinds[0]))

    def _write(self, pointers: TensorHandle, mask: Any) -> None:
        self.effects += 1
        if self._tensor_at("store", pointers, mask) & self._read:
            self.results.clear()

    def _tensor_at(self, access: str, pointers: TensorHandle, mask: Any) -> set[int]:
        """Which allocation an access falls in. The set is empty if all of it is masked."""
        addresses = pointers.data if mask.all() else pointers.data[mask]
        if not addresses.size:
            return set()
        index = bisect(self._extents, int(addresses.min()), key=lambda extent: extent.start) - 1
        if index < 0 or int(addresses.max()) >= self._extents[index].end:
            raise IndexError(f"a {access} reaches outside its tensor")
        if self._extents[index].on_host:
            verb = "reads" if access == "load" else "writes to"
            raise IndexError(f"the kernel {verb} a CPU tensor, which a GPU cannot reach")
        return {index}


def dequantise(codes: NDArray[np.uint8]) -> NDArray[np.float32]:
    """One look-up gives both of a byte's values."""
    return _PAIRS.take(codes).view(np.float32)


def _nearest_codes(bits: NDArray[np.uint32], scales: NDArray[np.uint32]) -> Any:
    exponents = 127 - (scales >> 23 & 0xFF).astype(np.int32)
    magnitudes = np.ldexp(np.abs(bits.view(np.float32)).astype(np.float64), exponents)
    below, above = _MIDPOINTS.searchsorted(magnitudes), _MIDPOINTS.searchsorted(magnitudes, "right")
    return np.where(below & 1, above, below).astype(np.uint32) | bits >> 31 << 3
