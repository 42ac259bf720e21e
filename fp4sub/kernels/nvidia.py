"""Limits that Hopper and Blackwell have in common."""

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
