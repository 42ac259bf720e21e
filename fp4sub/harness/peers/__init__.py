"""Other people's ways to compute the same products, each timed in its fastest variant."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from fp4sub.harness.jobs import Timing
from fp4sub.harness.peers import cublas, humming_kernels
from fp4sub.harness.peers.variant import Peer, Variant
from fp4sub.harness.problems.problem import Data, Problem, Product, multiply
from fp4sub.harness.timing import MIN_SAMPLES, Stopwatch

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
    timers = list(_timers(peer, problem, calls, watch))
    return min(timers, key=lambda timer: timer(max_samples=MIN_SAMPLES).best)()


def _timers(
    peer: Peer, problem: Problem, calls: list[list[Product]], watch: Stopwatch
) -> Iterator[Callable[..., Timing]]:
    prepared = [peer(products, problem.dtype) for products in calls]
    for variants in zip(*prepared, strict=True):
        _verify(variants[0].run(), calls[0])
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            _run_all(variants, problem)
        method = f"{variants[0].name}; a graph of {len(calls)} calls on distinct inputs"
        # The graph refers to the variants' tensors, so the timer has to keep them alive.
        replay = partial(lambda graph, _: graph.replay(), graph, variants)
        yield partial(watch.time, replay, len(calls), method)


def _run_all(variants: Sequence[Variant], problem: Problem) -> None:
    for variant in variants:
        products = variant.run()
        if variant.whole_job:
            problem.finish(products)


def _verify(results: list[Tensor], products: list[Product]) -> None:
    for got, product in zip(results, products, strict=True):
        wanted = multiply(product, with_allowance=False).value
        if not torch.dist(got.double(), wanted) <= _LARGEST_ERROR * wanted.square().sum().sqrt():
            raise ArithmeticError("its result is wrong")
