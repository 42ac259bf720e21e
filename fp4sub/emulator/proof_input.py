"""A launch's first cluster, as sentryward reads it (its docs/input-json.md)."""

import re
import struct
from collections.abc import Mapping
from ctypes import sizeof
from typing import Any

from fp4sub.emulator import abi
from fp4sub.emulator.device import Launch
from fp4sub.emulator.ptx import closing_brace

_MAP_ALIGNMENT = 64
_BARE_REGISTERS = re.compile(r"\.reg\s*(?:\.\w+\s*)+([^;]*);")
_MULTIPLY_ADD = re.compile(r"(?m)^[ \t]*mad\.lo\.([su]32)\s+([^,]+),([^,]+,[^,]+),([^,;]+);")


def ptx(launch: Launch) -> str:
    """The same program on the same lines, respelled where sentryward 0.1.1 would misread it."""
    # Without .loc its findings name lines of the PTX, from which the inlining can be traced.
    text, record = re.sub(r"(?m)^[ \t]*\.loc\s.*", "", launch.module.text), launch.record

    # The one cluster is to do only its own share of the real grid's work.
    for axis, blocks, cluster in zip("xyz", record.grid, record.cluster, strict=True):
        text = text.replace(f"%nctaid.{axis}", str(blocks))
        text = text.replace(f"%nclusterid.{axis}", str(blocks // cluster))

    # It takes an operand without a % for a symbol, and then every lane wins an election.
    for declaration in reversed(list(_BARE_REGISTERS.finditer(text))):
        if names := re.findall(r"(?<![\w%$<])([A-Za-z_][\w$]*)(<)?", declaration[1]):
            start, end = declaration.start(), closing_brace(text, declaration.start())
            pattern = "|".join(re.escape(name) + (r"\d*" if count else "") for name, count in names)
            scope = re.sub(rf"(?<![\w%$.:])({pattern})(?![\w$.])", r"%bare_\1", text[start:end])
            text = text[:start] + scope + text[end:]

    # The collector only spares reading A again, and it takes no MMA that has one.
    text = re.sub(r"\.collector::a::\w+", "", text)

    # It follows an address of tensor memory through add, but not through mad.
    return _MULTIPLY_ADD.sub(
        r"{ .reg .b32 %product; mul.lo.\1 %product,\3; add.\1 \2, %product,\4; }", text
    )


def description(launch: Launch, changes: Mapping[int, int]) -> dict[str, Any]:
    """`changes` replaces values among the arguments. Memory is named for its address."""
    declarations, scalars, maps = [], [], []
    parameters = launch.module.function(launch.program.name).parameters
    for parameter, (declared, data) in enumerate(zip(parameters, launch.arguments, strict=True)):
        offset = 0
        while offset < len(data):
            place = {"parameter": parameter, "offset": offset}
            word = int.from_bytes(data[offset : offset + 8], "little")
            if offset % _MAP_ALIGNMENT == 0 and (found := _tensor_map(data, offset)):
                declarations.append({**place, "type": "tensor_map", "object": hex(word)})
                maps.append({**place, "object": hex(word), **found})
                size = sizeof(abi.TensorMap)
            elif declared.is_pointer and not word:
                scalars.append({**place, "type": "pointer", "value": None})
                size = 8
            elif declared.is_pointer or (offset % 8 == 0 and word in launch.addresses):
                pointer = {"type": "pointer", "space": "global", "object": hex(word)}
                declarations.append({**place, **pointer})
                size = 8
            else:
                # A scalar has to be given with its own type, and a struct may be cut anyhow.
                kind = declared.element
                if int(kind[1:]) != 8 * len(data):
                    kind = "u32" if offset + 4 <= len(data) else "u8"
                size = int(kind[1:]) // 8
                value = _number(kind[0], data[offset : offset + size])
                scalars.append({**place, "type": kind, "value": changes.get(value, value)})
            offset += size

    record = launch.record
    return {
        "schema": "spverify.kernel-input/v1",
        "entry": launch.program.name,
        "launch": {
            "grid_dim": list(record.cluster),
            "cluster_dim": list(record.cluster),
            "block_dim": list(record.block),
            "dynamic_shared_bytes": record.dynamic_shared_bytes,
        },
        "declarations": declarations,
        "arguments": scalars,
        "tma_descriptors": maps,
    }


def _number(kind: str, data: bytes) -> Any:
    if kind == "f":
        return struct.unpack({2: "e", 4: "f", 8: "d"}[len(data)], data)[0]
    return int.from_bytes(data, "little", signed=kind == "s")


def _tensor_map(data: bytes, offset: int) -> dict[str, Any] | None:
    if offset + sizeof(abi.TensorMap) > len(data):
        return None
    if (encoded := abi.TensorMap.from_buffer_copy(data, offset)).mark != encoded.MARK:
        return None
    rank, bits, span = encoded.rank, encoded.element_bits, encoded.swizzle_span
    return {
        "element_type": "16u4_align8b" if bits == 4 else f"u{bits}",
        "rank": rank,
        "global_shape": [size + 1 for size in encoded.sizes_less_one[:rank]],
        "global_strides_bytes": encoded.strides[1:rank],
        "box_shape": encoded.box[:rank],
        "element_strides": encoded.steps[:rank],
        "swizzle": f"{span}B" if span > 16 else "none",
        "interleave": "none",
        "oob_fill": "zero",
    }
