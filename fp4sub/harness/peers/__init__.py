"""Other people's ways to compute the same products, each timed in its fastest variant."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from fp4sub.harness.jobs import Timing
from fp4sub.harness.peers import cublas, humming_kernels
from fp4sub.harness.problems.problem import Data, Problem, Product, Variants, multiply
from fp4sub.harness.timing import MIN_SAMPLES, Stopwatch

Peer = Callable[[list[Product], torch.dtype], Variants]

PEERS: dict[str, Peer] = {
    "Humming": humming_kernels.variants,
    "cuBLAS": cublas.on_dequantised_operands,
    "unpack + cuBLAS": cublas.after_unpacking,
}
_LARGEST_ERROR = 0.01  # relative, in the norm: enough to show that a peer solves the same problem


def time_peers(problem: Problem, inputs: list[Data], watch: Stopwatch) -> dict[str, Timing | str]:
    calls = [[p for p in problem.products(data) if len(p.a.codes)] for data in inputs]
    results: dict[str, Timing | str] = {}
    for name, peer in PEERS.items():
        try:
            results[name] = _fastest(peer, problem, calls, watch)
        except Exception as error:  # a peer that cannot take this shape costs only its own column
            results[name] = f"{type(error).__name__}: {error}"
        torch.cuda.empty_cache()
    return results


def _fastest(peer: Peer, problem: Problem, calls: list[list[Product]], watch: Stopwatch) -> Timing:
    prepared = [peer(products, problem.dtype) for products in calls]  # the graphs use its tensors
    timers = []
    for name, first in prepared[0].items():
        _verify(first(), calls[0])
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for variants in prepared:
                results = variants[name]()
                if peer is cublas.after_unpacking:  # the one that is spared no part of the job
                    problem.finish(results)
        method = f"{name}; a graph of {len(calls)} calls on distinct inputs"
        timers.append(partial(watch.time, graph.replay, len(calls), method))
    return min(timers, key=lambda timer: timer(max_samples=MIN_SAMPLES).best)()


def _verify(results: list[Tensor], products: list[Product]) -> None:
    for got, product in zip(results, products, strict=True):
        wanted = multiply(product, with_allowance=False).value
        if not torch.dist(got.double(), wanted) <= _LARGEST_ERROR * wanted.square().sum().sqrt():
            raise ArithmeticError("its result is wrong")
