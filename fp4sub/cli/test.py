"""`fp4sub test`."""

from collections.abc import Iterator
from typing import Annotated

import typer
from rich.table import Table

from fp4sub import processes
from fp4sub.cli import options, output
from fp4sub.cli.subject import runnable
from fp4sub.cli.tracing import Tracer
from fp4sub.emulator.reports import Proof
from fp4sub.errors import SubmissionError
from fp4sub.harness.jobs import DISTRIBUTIONS, Job, Machine, Verdict
from fp4sub.harness.limits import require_testable

Stress = Annotated[
    bool,
    typer.Option("--stress", help="Look for races: emulate four schedules, and run sentryward."),
]


def test(
    subject: options.BoardOrFile,
    gpu: options.GpuName = None,
    file_board: options.FileBoard = None,
    shapes: options.Shapes = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    stress: Stress = False,
    as_json: options.Json = False,
) -> None:
    """Compare a submission's values with a float64 reference, on the GPU or else emulated.

    Example: fp4sub test grouped-gemm --shape 'm: [1, 200]; n: 384; k: 512'
    """
    target, path, submission = runnable(subject, gpu, settings, file_board)
    board = target.board
    chosen = tuple(map(board.shape, shapes)) if shapes else board.tests + board.ranked
    job = Job(path=path, target=target, shapes=chosen, seed=seed, stress=stress)
    require_testable(job)
    running = processes.run("fp4sub.harness.testing:test", job)
    total = 1 + len(chosen) * len(DISTRIBUTIONS) + stress
    try:
        machine, *reports = output.with_progress(running, total, f"Testing {target}")
    except SubmissionError as error:
        if submission:
            raise SubmissionError(Tracer(submission).message(str(error))) from None
        raise
    verdicts = [report for report in reports if isinstance(report, Verdict)]
    if submission and any(verdict.failure for verdict in verdicts):
        verdicts = list(map(Tracer(submission).verdict, verdicts))
    proofs = [report for report in reports if isinstance(report, Proof)]
    passed = not any(v.failure for v in verdicts) and all(p.outcome != "refuted" for p in proofs)

    if as_json:
        report = {"board": board.name, "gpu": target.runner, "machine": machine}
        output.print_json(report | {"passed": passed, "tests": verdicts, "proofs": proofs})
    else:
        console = output.console()
        console.print(_table(job, verdicts))
        for paragraph in *_findings(verdicts, proofs), _summary(job, machine, verdicts):
            console.print("\n" + output.printable(paragraph, keep="\t\n"), soft_wrap=True)
        if machine.cannot_see:
            console.print(f"The emulator cannot see {machine.cannot_see}.")
    if not passed:
        raise typer.Exit(SubmissionError.exit_status)


def _findings(verdicts: list[Verdict], proofs: list[Proof]) -> Iterator[str]:
    """A fault is told once for each place in the source, however many shapes meet it."""
    told = set()
    for verdict in verdicts:
        cause = (verdict.fault.kind, verdict.fault.source) if verdict.fault else verdict.shape
        if verdict.failure and cause not in told:
            told.add(cause)
            yield f"{verdict.shape}, {verdict.distribution} inputs:\n{verdict.failure}"
    for remark in dict.fromkeys(verdict.remark for verdict in verdicts if verdict.remark):
        yield f"Note: {remark}"
    for proof in proofs:
        yield f"sentryward on {proof.kernel}: {proof.outcome}. {proof.detail}"


def _summary(job: Job, machine: Machine, verdicts: list[Verdict]) -> str:
    passed = sum(not verdict.failure for verdict in verdicts)
    where = "on hardware" if machine.evidence == "hardware" else "in the emulator"
    return (
        f"{passed} of {len(verdicts)} passed: {job.target}, run {where} "
        f"({machine.name}, {machine.software})."
    )


def _table(job: Job, verdicts: list[Verdict]) -> Table:
    counted = any(verdict.counts for verdict in verdicts)
    table = output.table(
        "Shape",
        *(f"{name} inputs" for name in DISTRIBUTIONS),
        right=("Launches", "MMA GFLOP", "MB loaded", "by busiest SM") if counted else (),
    )
    for index, shape in enumerate(job.shapes):
        row = verdicts[index * len(DISTRIBUTIONS) :][: len(DISTRIBUTIONS)]
        cells = list(map(_cell, row))
        if counts := row[0].counts:
            amounts = counts.mma_flops / 1e3, counts.bytes_loaded, counts.busiest_sm_bytes_loaded
            cells.append(str(counts.launches))
            cells += (f"{amount / 1e6:.2f}" for amount in amounts)
        table.add_row(job.target.board.label(shape), *cells)
    return table


def _cell(verdict: Verdict) -> str:
    if verdict.fault and verdict.fault.kind == "unsupported":
        return "refused"
    return "FAIL" if verdict.failure else "pass"
