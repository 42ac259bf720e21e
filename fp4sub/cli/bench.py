"""`fp4sub bench`."""

from collections.abc import Iterator
from statistics import geometric_mean
from typing import Annotated

import typer

from fp4sub import processes
from fp4sub.boards import Board
from fp4sub.cli import options, output
from fp4sub.cli.subject import history_of, runnable
from fp4sub.errors import SubmissionError
from fp4sub.harness.jobs import Job, Machine, Measurement, Memory, Timing
from fp4sub.history.results import LOCAL, Result, Time, label_of
from fp4sub.toolchain import require

OURS, FLOOR = "ours", "floor"
MEMORY_LEGEND = (
    "memory: beyond the inputs and outputs; <= if it includes some kept from earlier shapes."
)


def bench(
    subject: options.BoardOrFile,
    gpu: options.GpuName = None,
    file_board: options.FileBoard = None,
    shapes: options.Shapes = None,
    settings: options.Settings = None,
    peers: Annotated[bool, typer.Option("--peers", help="Time Humming and cuBLAS too.")] = False,
    out: options.Out = options.OUT,
    as_json: options.Json = False,
) -> None:
    """Time a submission on the local GPU, by the board's method, and record the result.

    Example: fp4sub bench grouped-gemm --gpu H100 --peers
    """
    target, path, _ = runnable(subject, gpu, settings, file_board)
    board, content = target.board, path.read_bytes()
    timed = tuple(map(board.shape, shapes or [])) or board.ranked
    job = Job(path=path, target=target, shapes=timed, peers=peers)
    require("torch")
    reports = processes.run("fp4sub.harness.benchmark:bench", job)
    machine, *measurements = output.with_progress(reports, 1 + len(job.shapes), f"Timing {target}")

    if as_json:
        report = {"board": board.name, "gpu": target.runner, "machine": machine}
        output.print_json(report | {"shapes": measurements, "geomeans": _geomeans(measurements)})
    else:
        _print_table(board, measurements)
        remarks = dict.fromkeys(remark for m in measurements for remark in _remarks(m))
        where = f"\nRun on hardware: {machine.name}, {machine.software}."
        for line in where, MEMORY_LEGEND, *remarks:
            output.console().print(output.printable(line, keep="\t\n"))
    result, note = _result(machine, measurements, board), " ".join([subject, *(settings or [])])
    version = history_of(target, out).record(content, [result], "bench", output.printable(note))
    output.notice(f"Recorded with version {version.number} of {target}.")
    if any(measurement.failure for measurement in measurements):
        raise typer.Exit(SubmissionError.exit_status)


def _result(machine: Machine, measurements: list[Measurement], board: Board) -> Result:
    timings = {m.shape: m.timing for m in measurements if m.timing}
    # After its comma a method gives the size of the flush, which adapts to the host's speed.
    methods = "; ".join(dict.fromkeys(t.method.partition(",")[0] for t in timings.values()))
    times = tuple(Time(spec, t.mean, t.error, 0, t.best, t.worst) for spec, t in timings.items())
    failures = tuple(f"{label_of(m.shape, board)}: {m.failure}" for m in measurements if m.failure)
    return Result(mode=LOCAL, gpu=machine.name, method=methods, times=times, failures=failures)


def _seconds(measurement: Measurement) -> dict[str, float]:
    timings = {OURS: measurement.timing, **measurement.peers}
    means = {name: timing.mean for name, timing in timings.items() if isinstance(timing, Timing)}
    return {FLOOR: measurement.floor, **means}


def _geomeans(measurements: list[Measurement]) -> dict[str, float]:
    """For the contenders that have a time on every shape."""
    rows = [_seconds(measurement) for measurement in measurements]
    complete = [name for name in rows[0] if all(name in row for row in rows)]
    return {name: geometric_mean(row[name] for row in rows) for name in complete}


def _print_table(board: Board, measurements: list[Measurement]) -> None:
    peers = list(dict.fromkeys(name for m in measurements for name in m.peers))

    def cells(seconds: dict[str, float], error: str = "") -> list[str]:
        ours = seconds.get(OURS)
        row = [_us(seconds[FLOOR]), f"{_us(ours)}{error}" if ours else "FAIL"]
        for name in peers:
            theirs = seconds.get(name)
            row.append(f"{_us(theirs)} ({theirs / ours:.2f}×)" if theirs and ours else "not run")
        return row

    times = (f"{name}, µs" for name in (FLOOR, OURS, *peers, "host"))
    table = output.table("Shape", right=[*times, "memory, MiB"])
    for m in measurements:
        error = f" ± {m.timing.error * 1e6:.2f}" if m.timing else ""
        host = _us(m.host_seconds) if m.host_seconds else ""
        memory = _mib(m.memory) if m.memory else ""
        table.add_row(board.label(board.shape(m.shape)), *cells(_seconds(m), error), host, memory)
    table.add_row("geomean", *cells(_geomeans(measurements)), style="bold")
    output.console().print(table)


def _remarks(measurement: Measurement) -> Iterator[str]:
    if measurement.timing is None:
        yield f"{measurement.shape} failed: {measurement.failure}"
        return
    if measurement.remark:
        yield f"Note: {measurement.remark}"
    for name, run in {OURS: measurement.timing, **measurement.peers}.items():
        yield f"{name}: {run.method}." if isinstance(run, Timing) else f"{name} did not run: {run}"


def _mib(memory: Memory) -> str:
    size = f"{memory.peak / 2**20:.2f}"
    return f"<= {size}" if memory.inherited else size


def _us(seconds: float) -> str:
    return f"{seconds * 1e6:.1f}" if seconds >= 1e-5 else f"{seconds * 1e6:.2f}"
