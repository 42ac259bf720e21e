"""Limits that Hopper and Blackwell have in common."""

from collections.abc import Iterator

from fp4sub.boards import Gpu
from fp4sub.kernels.kernel import Limit

WARP_SIZE = 32
CACHE_HINTS = ("evict_normal", "evict_first", "evict_last")
MAX_SHARED_BYTES = 227 * 1024
MAX_ARGUMENT_BYTES = 32_764
MAX_CLUSTER_SIZE = 8


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def registers_per_thread(warps: int) -> int:
    """The most that a CTA can be launched with. Each of four schedulers has 512 for each lane."""
    return min(255, 512 // (round_up(warps, 4) // 4) // 8 * 8)


def shared_memory_limit(key: str, size: int) -> Iterator[Limit]:
    if size > MAX_SHARED_BYTES:
        reason = f"it needs {size:,} bytes of shared memory, and a CTA has {MAX_SHARED_BYTES:,}"
        yield Limit(key, reason)


def usable_sms(gpu: Gpu, cluster_size: int) -> int:
    """A guess: clusters of more than two leave about a tenth of the SMs, at the GPCs' ends."""
    return gpu.multiprocessors if cluster_size <= 2 else gpu.multiprocessors * 10 // 11
