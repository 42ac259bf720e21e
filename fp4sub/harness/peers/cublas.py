"""cuBLAS, through `torch.mm`: on operands already in 16 bits, or after unpacking them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from fp4sub.harness.problems.problem import Product, Quantised, Variants

Task = Callable[[], Tensor]


def on_dequantised_operands(products: list[Product], dtype: torch.dtype) -> Variants:
    operands = [(a.dequantise(dtype), b.dequantise(dtype).T) for a, b in products]
    return _orders([partial(torch.mm, a, b) for a, b in operands])


def after_unpacking(products: list[Product], dtype: torch.dtype) -> Variants:
    from fp4sub.harness.peers.unpack import unpack

    def on_gpu(operand: Quantised) -> Quantised:
        return Quantised(operand.codes, operand.scales.cuda().contiguous())

    def task(a: Quantised, b: Quantised) -> Tensor:
        return torch.mm(unpack(a, dtype), unpack(b, dtype).T)

    return _orders([partial(task, on_gpu(a), on_gpu(b)) for a, b in products])


def _orders(tasks: list[Task]) -> Variants:
    """Small products fill the GPU better side by side, and large ones in turn."""
    variants: Variants = {"in turn": lambda: [task() for task in tasks]}
    if len(tasks) > 1:
        variants["side by side"] = partial(_side_by_side, tasks)
    return variants


def _side_by_side(tasks: list[Task]) -> list[Tensor]:
    main, results = torch.cuda.current_stream(), []
    for index, task in enumerate(tasks):
        _side_stream(index).wait_stream(main)
        with torch.cuda.stream(_side_stream(index)):
            results.append(task())
    for index in range(len(tasks)):
        main.wait_stream(_side_stream(index))
    return results


@cache
def _side_stream(index: int) -> Any:
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]
