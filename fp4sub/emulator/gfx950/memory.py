"""The memory that a kernel may touch: that of each live tensor whose address has been taken."""

from weakref import WeakValueDictionary

import torch
from torch import Tensor

_STORAGES: WeakValueDictionary[int, torch.UntypedStorage] = WeakValueDictionary()


def address_of(tensor: Tensor) -> int:
    """Stands in for `Tensor.data_ptr`."""
    storage = tensor.untyped_storage()
    _STORAGES[storage.data_ptr()] = storage
    return torch._C.TensorBase.data_ptr(tensor)


def extents() -> list[tuple[int, int]]:
    """Where each allocation starts and ends, in order."""
    return sorted((start, start + storage.nbytes()) for start, storage in _STORAGES.items())
