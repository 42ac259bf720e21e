"""Which tensors count as the GPU's while every one of them is really on the CPU.

A storage is the device's unless it is known to be the host's. So a tensor that C++ made, of which
Python cannot know, never causes a fault.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class Place(Enum):
    DEVICE = auto()
    HOST = auto()
    PINNED = auto()  # on the host, but within a kernel's reach


_PLACES: WeakKeyDictionary[torch.UntypedStorage, Place] = WeakKeyDictionary()
_MOVES = {"cuda": Place.DEVICE, "cpu": Place.HOST, "pin_memory": Place.PINNED}
_ON_DEVICE = {"device": torch.device("cuda", 0), "is_cuda": True, "is_cpu": False, "get_device": 0}


def place_of(tensor: Tensor) -> Place:
    return _PLACES.get(tensor.untyped_storage(), Place.DEVICE)


def put(tensor: Tensor, place: Place) -> Tensor:
    _PLACES[tensor.untyped_storage()] = place
    return tensor


def host_extents() -> list[tuple[int, int]]:
    """The address and size of each live storage that no kernel can reach."""
    storages = (storage for storage, place in _PLACES.items() if place is Place.HOST)
    extents = ((storage.data_ptr(), storage.nbytes()) for storage in storages)
    return [(address, size) for address, size in extents if address and size]


def making_host_tensors(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For those of torch's functions that no `TorchFunctionMode` hears of."""
    return lambda *arguments, **keywords: put(function(*arguments, **keywords), Place.HOST)


class CpuAsCuda(TorchFunctionMode):
    """Runs each torch function on the CPU, and notes where a GPU would have left its result."""

    def __init__(self, on_call: Callable[[str], None]) -> None:
        self.on_call = on_call

    def __torch_function__(
        self,
        function: Any,
        types: object,
        arguments: Sequence[Any] = (),
        keywords: Mapping[str, Any] | None = None,
    ) -> Any:
        name = _name(function)
        self.on_call(name)
        if name in _ON_DEVICE and arguments and _is_on_device(arguments[0]):
            return _ON_DEVICE[name]
        if name == "is_pinned":
            return place_of(arguments[0]) is Place.PINNED
        if name in _MOVES:
            return _moved(arguments[0], _MOVES[name])

        arguments, keywords = list(arguments), dict(keywords or {})
        place = _take_place(name, arguments, keywords)
        result = function(*arguments, **keywords)
        if not isinstance(result, Tensor | tuple) or name == "shape" or _is_operator(function):
            return result
        given = list(tensors_in([arguments, *keywords.values()]))
        if place is None and any(map(_is_on_device, given)):
            return result
        storages = {tensor.untyped_storage() for tensor in given}
        for tensor in tensors_in(result):
            if tensor.untyped_storage() not in storages:
                put(tensor, place or Place.HOST)
        return _moved(result, place) if place and isinstance(result, Tensor) else result


def _name(function: Any) -> str:
    """Of a function, an operator or an attribute."""
    name: str = getattr(function, "__name__", "").partition(".")[0]
    return getattr(function.__self__, "__name__", "") if name == "__get__" else name


def _is_on_device(tensor: object) -> bool:
    return isinstance(tensor, Tensor) and not tensor.is_meta and place_of(tensor) is Place.DEVICE


def _is_operator(function: object) -> bool:
    """Anything in `torch.ops` may be the submission's own C++."""
    return isinstance(function, torch._ops.OpOverloadPacket | torch._ops.OpOverload)


def _take_place(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Place | None:
    """Where a call asks for its result to be. The request is taken out of the call.

    `to` is left with no device at all, since runtime/torch/allocator.cpp takes one for a move.
    """
    place = None
    if name in ("to", "type_as") and len(arguments) > 1:
        if isinstance(arguments[1], Tensor):
            place = Place.DEVICE if _is_on_device(arguments[1]) else Place.HOST
        elif place := _named_place(arguments[1]):
            arguments[1] = None
    if named := _named_place(keywords.get("device")):
        place, keywords["device"] = named, None if name == "to" else "cpu"
    return Place.PINNED if keywords.pop("pin_memory", False) else place


def _named_place(device: object) -> Place | None:
    if isinstance(device, int) or str(device).startswith("cuda"):
        return Place.DEVICE
    return Place.HOST if str(device).startswith("cpu") else None


def _moved(tensor: Tensor, place: Place) -> Tensor:
    current = place_of(tensor)
    if current is place or (current, place) == (Place.PINNED, Place.HOST):
        return tensor
    return put(tensor.clone(), place)


def tensors_in(data: Any) -> Iterator[Tensor]:
    if isinstance(data, Tensor):
        yield data
    elif isinstance(data, tuple | list):
        for item in data:
            yield from tensors_in(item)
