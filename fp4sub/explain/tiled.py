"""The work of the persistent GEMMs. It follows `Producer` in `kernels/gemm/pipeline.cuh`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from math import ceil

from fp4sub.boards import Board, Shape, Target
from fp4sub.boards.shapes import Group
from fp4sub.explain.schedule import Tile, launches
from fp4sub.explain.work import Footprint, Work, even_pass, in_range, refuse_too_many
from fp4sub.kernels import tcgen05
from fp4sub.kernels.nvidia import round_up
from fp4sub.kernels.tiled import ATOM_ROWS, TiledGemm
from fp4sub.kernels.wgmma import MXFP4_SCALE_BYTES, Wgmma
from fp4sub.sources import Sources


def footprint(config: TiledGemm, target: Target, shape: Shape, sources: Sources) -> Footprint:
    groups = [group for group in shape.groups if group.m]
    refuse_too_many(sum(ceil(m / config.block_m) * ceil(n / config.block_n) for m, n, _ in groups))
    batches = [groups[i : i + config.max_groups] for i in range(0, len(groups), config.max_groups)]
    banded = isinstance(config, Wgmma) and config.copies_tokens and len(shape.groups) == 1
    sms = target.gpu.multiprocessors
    workers = min(config.max_ctas or sms, sms) // config.cluster_size
    planned = (launches(config, target, batch, workers, sources, banded) for batch in batches)
    work = [each for launch in chain(*planned) for each in _work(config, target, *launch)]
    products, columns = target.board.products, None
    if isinstance(config, tcgen05.Tcgen05):
        columns = min(2 * products * config.columns + tcgen05.SCALE_COLUMNS, tcgen05.TENSOR_COLUMNS)
    return Footprint(
        work,
        persistent=True,
        cluster_size=config.cluster_size,
        tensor_columns=columns,
    )


def _work(
    config: TiledGemm, target: Target, groups: Sequence[Group], tiles: Sequence[Tile]
) -> list[list[Work]]:
    """Each CTA's, in the GEMM's launch and in any pre-pass before it."""
    ctas: dict[tuple[int, int, int], Work] = defaultdict(Work)
    steps_done: Counter[tuple[int, int]] = Counter()
    for tile in tiles:
        packed = _packed_steps(config, tile, steps_done[tile.worker, tile.slice])
        steps_done[tile.worker, tile.slice] += tile.steps
        for half in range(config.cluster_size // config.split_k):
            work = _share(config, target.board, groups[tile.group], tile, half, packed)
            cta = tile.worker, tile.slice, half
            ctas[cta] = ctas[cta].plus(work)
    launch = list(ctas.values())
    if not isinstance(config, Wgmma) or not config.copies_tokens:
        return [launch]
    size = sum(m * k for m, _, k in groups) * target.board.a_bytes
    if not config.own_steps:
        return [even_pass(size, target.gpu.multiprocessors), launch]
    return [list(map(Work.plus, launch, even_pass(size, len(launch))))]


def _packed_steps(config: TiledGemm, tile: Tile, done: int) -> int:
    """How many of a tile's steps load tokens as the board gives them, and not from a copy."""
    if isinstance(config, Wgmma) and config.copies_tokens:
        return in_range(done, tile.steps, config.own_steps)
    return tile.steps


def _share(
    config: TiledGemm, board: Board, group: Group, tile: Tile, half: int, packed_steps: int
) -> Work:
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
    dense_tokens = 32 * in_range(tile.token, config.block_m, group.m)
    if board.format == "mxfp4":
        each = 8 + 16 * MXFP4_SCALE_BYTES / config.block_k
        tokens, weights = dense_tokens, round(each * in_range(tile.weight, width, group.n))

    start, depth = tile.step * config.block_k, tile.steps * config.block_k
    packed = in_range(start, packed_steps * config.block_k, group.k)
    loaded = in_range(start, depth, group.k)
    size = packed * tokens + (loaded - packed) * dense_tokens + loaded * board.products * weights
    return Work(size // 16, 2 * board.products * height * width * depth // pair, tiles=1)
