"""Humming, vLLM's quantised GEMM. It is handed repacked weights and 16-bit activations."""

import json
from collections.abc import Callable
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor

from fp4sub.harness.problems.problem import Product, Quantised, Variants

_SCALE_TYPES = {torch.float8_e4m3fn: "float8e4m3", torch.float8_e8m0fnu: "float8e8m0"}


def variants(products: list[Product], dtype: torch.dtype) -> Variants:
    # A vector is better off as the activation, whichever side the board has it on.
    flipped = all(len(b.codes) == 1 for _, b in products)
    pairs = [Product(b, a) for a, b in products] if flipped else products

    ways = {"a layer for each product": _separately(pairs, dtype)}
    if len(pairs) > 1 and len({a.codes.data_ptr() for a, _ in pairs}) == 1:
        ways = {"one layer of all the columns": _joined(pairs, dtype)}
    elif len(pairs) > 1 and len({b.codes.shape for _, b in pairs}) == 1:
        ways["one grouped layer"] = _grouped(pairs, dtype)

    def run(way: Callable[[bool], list[Tensor]], use_pdl: bool) -> list[Tensor]:
        return [result.T if flipped else result for result in way(use_pdl)]

    return {
        name + suffix: partial(run, way, use_pdl)
        for name, way in ways.items()
        for suffix, use_pdl in (("", False), (", programmatic dependent launch", True))
    }


def _separately(pairs: list[Product], dtype: torch.dtype) -> Callable[[bool], list[Tensor]]:
    layers = [(_layer(b, len(a.codes), dtype), a.dequantise(dtype)) for a, b in pairs]
    return lambda use_pdl: [layer(inputs, use_pdl=use_pdl) for layer, inputs in layers]


def _joined(pairs: list[Product], dtype: torch.dtype) -> Callable[[bool], list[Tensor]]:
    inputs = pairs[0].a.dequantise(dtype)
    layer = _layer(_gather(torch.cat, pairs), len(inputs), dtype)
    return lambda use_pdl: list(layer(inputs, use_pdl=use_pdl).chunk(len(pairs), dim=1))


def _grouped(pairs: list[Product], dtype: torch.dtype) -> Callable[[bool], list[Tensor]]:
    inputs = torch.cat([a.dequantise(dtype) for a, _ in pairs])
    layer = _layer(_gather(torch.stack, pairs), len(inputs), dtype)
    rows = [len(a.codes) for a, _ in pairs]
    offsets = torch.tensor([0, *accumulate(rows)], device="cuda")
    forward = partial(layer, inputs, expert_layout=offsets)
    return lambda use_pdl: list(torch.split(forward(use_pdl=use_pdl), rows))


def _gather(join: Callable[[list[Tensor]], Tensor], pairs: list[Product]) -> Quantised:
    scales = join([b.scales.view(torch.uint8) for _, b in pairs]).view(pairs[0].b.scales.dtype)
    return Quantised(join([b.codes for _, b in pairs]), scales)


def _layer(weights: Quantised, m: int, dtype: torch.dtype) -> Callable[..., Tensor]:
    from humming.layer import HummingLayer
    from humming.tune import get_heuristics_config

    codes, scales = weights
    *experts, n, packed_k = codes.shape
    layer = HummingLayer(
        shape_n=n,
        shape_k=2 * packed_k,
        weight_config={
            "dtype": "float4e2m1",
            "group_size": 2 * packed_k // scales.shape[-1],
            "scale_dtype": _SCALE_TYPES[scales.dtype],
        },
        num_experts=experts[0] if experts else None,
        pad_n_to_multiple=128,
        torch_dtype=dtype,
    ).to("cuda")
    layer.load_from_tensors({"weight": codes.view(torch.int32), "weight_scale": scales})
    layer.transform()

    # Left to itself, Humming builds its choice for every m, which takes minutes. This is the one.
    kind = "grouped_contiguous" if experts else "dense"
    choices = get_heuristics_config(layer.humming_config, gemm_type=kind)
    tuning = next(choice for above, most, choice in choices if above < m <= most)
    return partial(
        layer, compute_config=json.dumps({"gemm_type": kind}), tuning_config=json.dumps(tuning)
    )
