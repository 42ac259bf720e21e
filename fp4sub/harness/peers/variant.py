"""What a peer offers to be timed."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from fp4sub.harness.problems.problem import Product


class Variant(NamedTuple):
    """One way to do one call, with everything that the peer is spared already prepared."""

    name: str
    run: Callable[[], list[Tensor]]  # gives each product, [m, n]
    whole_job: bool = False  # whether it goes on to the board's activation


Peer = Callable[[list[Product], torch.dtype], list[Variant]]
