"""The work of the persistent GEMMs. It follows `Loader` in `templates/cuda/common/pipeline.cuh`."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil

from fp4sub.boards import Shape, Target
from fp4sub.boards.shapes import Group
from fp4sub.explain.schedule import Tile, deal
from fp4sub.explain.work import Footprint, Work, in_range, refuse_too_many
from fp4sub.kernels import tcgen05
from fp4sub.kernels.nvidia import round_up
from fp4sub.kernels.tiled import ATOM_ROWS, TiledGemm
from fp4sub.sources import Sources


def footprint(config: TiledGemm, target: Target, shape: Shape, sources: Sources) -> Footprint:
    groups = [group for group in shape.groups if group.m]
    refuse_too_many(sum(ceil(m / config.block_m) * ceil(n / config.block_n) for m, n, _ in groups))
    starts = range(0, len(groups), config.max_groups)
    products, columns = target.board.products, None
    if isinstance(config, tcgen05.Tcgen05):
        columns = min(2 * products * config.columns + tcgen05.SCALE_COLUMNS, tcgen05.TENSOR_COLUMNS)
    return Footprint(
        [_launch(config, target, groups[i : i + config.max_groups], sources) for i in starts],
        persistent=True,
        cluster_size=config.cluster_size,
        shared_bytes=config.shared_bytes(products),
        tensor_columns=columns,
    )


def _launch(
    config: TiledGemm, target: Target, groups: Sequence[Group], sources: Sources
) -> list[Work]:
    sms = target.gpu.multiprocessors
    workers = min(config.max_ctas or sms, sms) // config.cluster_size
    ctas: dict[tuple[int, int, int], Work] = defaultdict(Work)
    for tile in deal(config, target, groups, workers, sources):
        for half in range(config.cluster_size // config.split_k):
            work = _share(config, target.board.products, groups[tile.group], tile, half)
            cta = tile.worker, tile.slice, half
            ctas[cta] = ctas[cta].plus(work)
    return list(ctas.values())


def _share(config: TiledGemm, products: int, group: Group, tile: Tile, half: int) -> Work:
    """One CTA's share of a tile."""
    pair = config.cluster_size // config.split_k
    swap = not isinstance(config, tcgen05.Tcgen05) or config.swap

    def sixteenths(first: int, rows: int, box: int, size: int, stride: int, left: bool) -> int:
        """The bytes that an operand loads for 16 elements of k."""
        codes = 8 * in_range(first + half * stride // pair, box, size)
        if left and pair == 2:  # it needs only its own rows' scales
            first, rows = first + half * ATOM_ROWS, min(rows, ATOM_ROWS)
        blocks = ceil((first % ATOM_ROWS + rows) / ATOM_ROWS)
        return codes + ATOM_ROWS * in_range(first // ATOM_ROWS, blocks, ceil(size / ATOM_ROWS))

    height = tile.padded_tokens if swap else config.block_m
    box = round_up(min(group.m, config.block_m), 16)
    box = min(box // pair if swap else box, config.block_m // pair)
    tokens = sixteenths(tile.token, tile.padded_tokens, box, group.m, height, left=not swap)
    width = config.block_n
    weights = sixteenths(tile.weight, width, width // pair, group.n, width, left=swap)
    depth = tile.steps * config.block_k
    flops = 2 * products * height * width * depth // pair
    return Work((tokens + products * weights) * depth // 16, flops, tiles=1)
