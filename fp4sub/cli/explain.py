"""`fp4sub explain`."""

from collections.abc import Iterator
from textwrap import TextWrapper

from fp4sub import explain as counts
from fp4sub.boards import Gpu
from fp4sub.checks.sizes import shared_bytes
from fp4sub.cli import options, output
from fp4sub.cli.subject import default_target, render_here
from fp4sub.errors import MissingError
from fp4sub.kernels.kernel import spell
from fp4sub.sources import Sources


def explain(
    name: options.BoardName,
    gpu: options.GpuName = None,
    shapes: options.Shapes = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Count what the table's row does on each shape: grid, memory, bytes and FLOPs.

    Example: fp4sub explain gemm --gpu B200 --shape 'm: 200; n: 2880; k: 2304'
    """
    (submission,) = render_here([default_target(name, gpu)], settings)
    target, board = submission.target, submission.target.board
    chosen = [board.shape(spec) for spec in shapes or []] or board.ranked
    table, sources = submission.table, Sources()
    try:
        sizes = shared_bytes(target, table, sources)
    except MissingError as error:
        output.notice(f"notice: shared memory is by formula, and not from a build: {error}")
        sizes = {c: c.shared_bytes(board) for c in table.configs if c.launcher}
    explanations = [counts.explain(target, table, shape, sources, sizes) for shape in chosen]
    if as_json:
        output.print_json({"board": board.name, "gpu": target.runner, "shapes": explanations})
        return

    console = output.console()
    for shape, explanation in zip(chosen, explanations, strict=True):
        console.print(board.label(shape), style="bold")
        for label, text in _lines(explanation, target.gpu):
            wrapper = TextWrapper(console.width, f"  {label:<8}", " " * 10)
            console.print(wrapper.fill(output.printable(text)))
        console.print()
    console.print(
        f"Counted for the {target.gpu.name}'s {target.gpu.multiprocessors} SMs; nothing was run."
    )


def _lines(e: counts.Choice, gpu: Gpu) -> Iterator[tuple[str, str]]:
    yield "row", f"{e.row}, only the catch-all" if e.catch_all else e.row
    yield "", " ".join(f"{key}={spell(value)}" for key, value in e.settings.items())
    if isinstance(e, counts.Explanation):
        yield from _counts(e, gpu)
    traffic = f"{e.least_bytes / 1e6:,.2f} MB of inputs and outputs"
    yield "floor", f"{e.floor_seconds * 1e6:,.2f} µs by the roofline, with {traffic}"


def _counts(e: counts.Explanation, gpu: Gpu) -> Iterator[tuple[str, str]]:
    clusters = f" in clusters of {e.cluster_size}" if e.cluster_size > 1 else ""
    ctas = "persistent CTAs" if e.persistent else "CTAs"
    launches = _counted(e.launches, "launch", "launches")
    yield "grid", f"{e.ctas:,} {ctas}{clusters}, {launches}"
    waves = _counted(e.waves, "wave", "waves")
    yield "SMs", f"{e.sms_used} of {gpu.multiprocessors}, {waves} of tiles"
    memory = "as the compiler decides" if e.shared_bytes is None else f"{e.shared_bytes:,} bytes"
    columns = f"; tensor memory: {e.tensor_columns} columns" if e.tensor_columns else ""
    yield "memory", f"shared: {memory}{columns}"
    busiest = f"{e.busiest_sm_bytes_loaded / 1e3:,.1f} kB"
    yield "loads", f"{e.bytes_loaded / 1e6:,.2f} MB, and {busiest} on the busiest SM"
    if e.mma_flops:
        busiest = f"{e.busiest_sm_mma_flops / 1e6:,.1f} MFLOP"
        total = f"{e.mma_flops / 1e9:,.2f} GFLOP with {e.padding:.1%} padding"
        yield "MMAs", f"{total}, and {busiest} on the busiest SM"


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"
