"""What the harness needs to know about a board's data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fp4sub.boards import Shape
from fp4sub.emulator.placement import tensors_in as tensors_in
from fp4sub.harness.jobs import Distribution

Data = tuple[Any, ...]  # the argument of `custom_kernel`
# A peer's ways to do one call, by name, with what it is spared prepared. Each gives the products.
Variants = dict[str, Callable[[], list[Tensor]]]

# Sums in fp32 lose up to this share of the sum of the terms' magnitudes. The boards' own inputs
# are too narrow for it to matter, so only full-range tests allow for it.
SUMMATION_ERROR = 2.0**-18
LARGEST_FP16_ANSWER = 60_000  # which leaves room for error below fp16's 65,504

_MAGNITUDES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
_E2M1 = (*_MAGNITUDES, *(-magnitude for magnitude in _MAGNITUDES))
_PAIRS = torch.tensor([(low, high) for high in _E2M1 for low in _E2M1], dtype=torch.float32)
_SLAB_ELEMENTS = 1 << 21  # how much of B is dequantised at a time on a CPU


class Quantised(NamedTuple):
    """A matrix of E2M1 codes, even k in the low nibble, with a scale for each block along k."""

    codes: Tensor  # uint8, [rows, k/2]
    scales: Tensor  # [rows, blocks], of any floating type

    def dequantise(self, dtype: torch.dtype, rows: slice = slice(None)) -> Tensor:
        codes, scales = self.codes[rows], self.scales[rows].to(self.codes.device)
        # One 8-byte look-up gives both of a byte's values.
        pairs = _PAIRS.to(codes.device).view(torch.int64).flatten()
        values = pairs.index_select(0, codes.flatten().int()).view(torch.float32).to(dtype)
        blocks = values.view(*scales.shape, 2 * codes.shape[1] // scales.shape[1])
        return blocks.mul_(scales.to(dtype)[..., None]).flatten(1)


class Product(NamedTuple):
    """One `A B^T` that a call computes."""

    a: Quantised
    b: Quantised


class Expected(NamedTuple):
    value: Tensor  # float64, shaped like the output
    allowance: Tensor  # how far summing in fp32 may move each element; zero where not asked for


class Case(NamedTuple):
    """Inputs with their right answers."""

    distribution: Distribution
    data: Data
    expected: list[Expected]


def multiply(product: Product, with_allowance: bool) -> Expected:
    if len(product.a.codes) > len(product.b.codes):  # only B is dequantised slab by slab
        value, allowance = multiply(Product(product.b, product.a), with_allowance)
        return Expected(value.T, allowance.T)
    a = product.a.dequantise(torch.float64)
    magnitudes = a.abs().float() * SUMMATION_ERROR
    n = len(product.b.codes)
    value, allowance = a.new_empty(len(a), n), a.new_zeros(len(a), n, dtype=torch.float32)
    slab = max(128, _SLAB_ELEMENTS // a.shape[1]) * (64 if a.device.type == "cuda" else 1)
    for start in range(0, n, slab):
        rows = slice(start, start + slab)
        b = product.b.dequantise(torch.float32, rows)  # exact: a code times a scale has six bits
        value[:, rows] = a @ b.double().T
        if with_allowance:
            allowance[:, rows] = magnitudes @ b.abs_().T
    return Expected(value, allowance)


class Problem(ABC):
    dtype = torch.float16  # of the output

    @abstractmethod
    def generate(self, shape: Shape, distribution: Distribution, rng: torch.Generator) -> Data:
        """The board's tuple, laid out as the board lays it out, on the device of `rng`."""

    def case(self, shape: Shape, distribution: Distribution, rng: torch.Generator) -> Case:
        """What `generate` makes, with its scales halved until the answers fit the output."""
        data = self.generate(shape, distribution, rng)
        scales = [tensor for tensor in tensors_in(data) if tensor.dtype == torch.float8_e4m3fn]
        while True:
            expected = self.expected(data, with_allowance=distribution != "board")
            overflows = (value.abs().gt(LARGEST_FP16_ANSWER).any() for value, _ in expected)
            if self.dtype != torch.float16 or not scales or not any(overflows):
                return Case(distribution, data, expected)
            for tensor in scales:
                tensor.copy_(tensor.float() / 2)

    def host_tensors(self, data: Data) -> list[Tensor]:
        """The tensors in `data` that the board leaves on the CPU."""
        return []

    @abstractmethod
    def output_buffers(self, data: Data) -> list[Tensor]:
        """The tensors in `data` that a submission may write to."""

    def poison(self, *inputs: Data) -> None:
        """So that an output which is left unwritten cannot pass."""
        for data in inputs:
            for buffer in self.output_buffers(data):
                buffer.fill_(torch.nan)

    @abstractmethod
    def products(self, data: Data) -> list[Product]: ...

    def expected(self, data: Data, with_allowance: bool) -> list[Expected]:
        """One entry for each tensor that `custom_kernel` returns."""
        return self.combine([multiply(product, with_allowance) for product in self.products(data)])

    def combine(self, products: list[Expected]) -> list[Expected]:
        """From the products to the outputs. By default they are the batches of one [m, n, l]."""
        values, allowances = zip(*products, strict=True)
        return [Expected(torch.stack(values, -1), torch.stack(allowances, -1))]

    def finish(self, products: list[Tensor]) -> None:  # noqa: B027
        """What a peer that does the whole job still has to compute after the products."""

    def outputs(self, returned: Any) -> list[Any]:
        """What `custom_kernel` returned, as a list to match with `expected`."""
        return [returned]


def cloned(data: Any) -> Any:
    """The same tuples and lists, with each tensor at a new address."""
    if isinstance(data, tuple | list):
        return type(data)(map(cloned, data))
    return bits(data).clone().view(data.dtype) if isinstance(data, Tensor) else data


def bits(tensor: Tensor) -> Tensor:
    """The same memory as integers, which can be copied and compared whatever the dtype."""
    return tensor.view({1: torch.uint8, 2: torch.int16, 4: torch.int32}[tensor.element_size()])
