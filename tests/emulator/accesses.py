"""One probe that moves bytes with every width of load and store, and every cache hint."""

import random
from itertools import product

from tests.emulator.probes import KERNELS, Probe

THREADS, SLOT_BYTES = 32, 16
TYPES = (
    *("u8", "b16", "u16", "b32", "u32", "f32", "b64", "u64", "v2.b16", "v2.u16"),
    *("v2.b32", "v2.u32", "v2.f32", "v2.b64", "v2.u64", "v4.b32", "v4.u32", "v4.f32"),
)
HINTS = [
    "".join(parts)
    for parts in product(
        ("", ".nc"),
        ("", ".L1::no_allocate", ".L1::evict_last"),
        ("", ".L2::cache_hint"),
        ("", ".L2::128B", ".L2::256B"),
    )
]


def _statement(index, hint, type):
    """%0 is the input, %1 the output and %2 a cache policy. A hint of None goes through shared
    memory: in at %3, and out at a neighbour's %4."""
    vector, _, element = type.rpartition(".")
    count, bits = int(vector[1:] or 1), max(16, int(element[1:]))
    values = "{" + ", ".join(f"v{i}" for i in range(count)) + "}" if vector else "v0"
    policy = ", %2" if "cache_hint" in (hint or "") else ""
    steps = [f"ld.global{hint or ''}.{type} {values}, [%0 + {index * SLOT_BYTES}]{policy}"]
    if hint is None:
        sync = "bar.warp.sync -1"
        steps += f"st.shared.{type} [%3], {values}", sync, f"ld.shared.{type} {values}, [%4]", sync
    steps.append(f"st.global.{type} [%1 + {index * THREADS * SLOT_BYTES}], {values}")
    return f'  MOVE("{{ .reg .b{bits} v<4>; {"; ".join(steps)}; }}");\n'


CASES = list(product([None, *HINTS], TYPES))


def source():
    statements = "".join(_statement(index, *case) for index, case in enumerate(CASES))
    return (KERNELS / "probe.cuh").read_text() + (KERNELS / "accesses.cu").read_text().replace(
        "  STATEMENTS;\n", statements
    )


def probe():
    data = bytes(256) + random.Random(3).randbytes((len(CASES) + THREADS) * SLOT_BYTES)
    return Probe("accesses", data, len(CASES) * THREADS * SLOT_BYTES)
