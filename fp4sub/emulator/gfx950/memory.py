"""The memory that a kernel can name: that of each live tensor whose address has been taken."""

from typing import NamedTuple
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from fp4sub.emulator.placement import host_extents

_STORAGES: WeakValueDictionary[int, torch.UntypedStorage] = WeakValueDictionary()


class Extent(NamedTuple):
    """As `Extent` in model/scheduler.cpp."""

    start: int
    end: int
    on_host: bool


def address_of(tensor: Tensor) -> int:
    """Stands in for `Tensor.data_ptr`."""
    storage = tensor.untyped_storage()
    _STORAGES[storage.data_ptr()] = storage
    return torch._C.TensorBase.data_ptr(tensor)


def extents() -> list[Extent]:
    """Of each allocation, in order."""
    on_host = {start for start, _ in host_extents()}
    return sorted(
        Extent(start, start + storage.nbytes(), start in on_host)
        for start, storage in _STORAGES.items()
    )
