"""Count what a table's row does on a shape. Nothing here predicts a time."""

from collections.abc import Mapping

from msgspec import Struct, structs

from fp4sub.boards import Shape, Target
from fp4sub.explain import grids, tiled
from fp4sub.explain.work import Footprint, assign_to_sms
from fp4sub.kernels import Kernel
from fp4sub.kernels.gemv import Gemv
from fp4sub.kernels.hip_gemm import HipGemm
from fp4sub.kernels.kernel import Own, Value
from fp4sub.kernels.mma import Mma
from fp4sub.kernels.tiled import TiledGemm
from fp4sub.kernels.triton_gemm import TritonGemm
from fp4sub.sources import Sources
from fp4sub.tables import Table


class Choice(Struct, frozen=True, kw_only=True):
    """All that can be said of a user's own kernel."""

    shape: str
    row: str  # file and line
    catch_all: bool
    settings: dict[str, Value]
    least_bytes: int
    floor_seconds: float


class Explanation(Choice, frozen=True, kw_only=True):
    """Of one call. The busiest SM's figures and the waves are added up over its launches."""

    launches: int
    ctas: int  # of the launch that has the most tiles
    cluster_size: int
    persistent: bool
    sms_used: int
    waves: int  # the most tiles that one SM gets
    shared_bytes: int | None  # None for Triton, whose compiler decides
    tensor_columns: int | None
    padding: float  # the share of the MMA work that is not the problem's
    bytes_loaded: int
    busiest_sm_bytes_loaded: int
    mma_flops: int
    busiest_sm_mma_flops: int


def explain(
    target: Target, table: Table, shape: Shape, sources: Sources, shared_bytes: Mapping[Kernel, int]
) -> Choice:
    board, row, sms = target.board, table.row_for(shape), target.gpu.multiprocessors
    choice = Choice(
        shape=board.spec(shape),
        row=row.place,
        catch_all=not row.when,
        settings={"kernel": row.config.name, **row.config.settings},
        least_bytes=board.least_bytes(shape),
        floor_seconds=board.floor_seconds(shape, target.gpu),
    )
    if isinstance(row.config, Own):
        return choice
    footprint = _footprint(row.config, target, shape, sources)
    launches = [assign_to_sms(ctas, sms) for ctas in footprint.launches]
    ctas = len(max(footprint.launches, key=lambda ctas: sum(c.tiles for c in ctas), default=[]))
    flops = sum(sm.mma_flops for launch in launches for sm in launch)
    return Explanation(
        **structs.asdict(choice),
        launches=len(launches),
        ctas=ctas,
        cluster_size=footprint.cluster_size,
        persistent=footprint.persistent,
        sms_used=min(ctas, sms),
        waves=sum(max(sm.tiles for sm in launch) for launch in launches),
        shared_bytes=shared_bytes.get(row.config),
        tensor_columns=footprint.tensor_columns,
        padding=1 - board.flops(shape) / flops if flops else 0,
        bytes_loaded=sum(sm.bytes_loaded for launch in launches for sm in launch),
        busiest_sm_bytes_loaded=sum(max(sm.bytes_loaded for sm in launch) for launch in launches),
        mma_flops=flops,
        busiest_sm_mma_flops=sum(max(sm.mma_flops for sm in launch) for launch in launches),
    )


def _footprint(config: Kernel, target: Target, shape: Shape, sources: Sources) -> Footprint:
    match config:
        case TiledGemm():
            return tiled.footprint(config, target, shape, sources)
        case Gemv():
            return grids.gemv(config, target, shape)
        case HipGemm() | TritonGemm() | Mma():
            return grids.mxfp4(config, target, shape)
    raise NotImplementedError(f"explain cannot count the {config.name} kernel")
