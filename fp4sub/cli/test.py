"""`fp4sub test`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fp4sub.cli import options, output
from fp4sub.errors import SubmissionError

if TYPE_CHECKING:
    from rich.table import Table

    from fp4sub.harness.jobs import Job, Verdict

Stress = Annotated[
    bool,
    typer.Option("--stress", help="Look for races: emulate four schedules, and run sentryward."),
]


def test(
    subject: options.BoardOrFile,
    gpu: options.GpuName = None,
    shapes: options.Shapes = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    stress: Stress = False,
    as_json: options.Json = False,
) -> None:
    """Compare a submission's values with a float64 reference, on the GPU or else emulated.

    Example: fp4sub test grouped-gemm --shape 'm: [1, 200]; n: 384; k: 512'
    """
    from fp4sub.cli.subject import runnable
    from fp4sub.emulator.reports import Proof
    from fp4sub.harness import worker
    from fp4sub.harness.jobs import DISTRIBUTIONS, Job, Verdict
    from fp4sub.harness.limits import require_testable

    target, path = runnable(subject, gpu, settings)
    board = target.board
    chosen = tuple(map(board.shape, shapes)) if shapes else board.tests + board.ranked
    job = Job(path=path, target=target, shapes=chosen, seed=seed, stress=stress)
    require_testable(job)
    running = worker.run("fp4sub.harness.testing:test", job)
    total = 1 + len(chosen) * len(DISTRIBUTIONS) + stress
    machine, *reports = output.with_progress(running, total, f"Testing {target}")
    verdicts = [report for report in reports if isinstance(report, Verdict)]
    proofs = [report for report in reports if isinstance(report, Proof)]
    failures = [verdict for verdict in verdicts if verdict.failure]
    passed = not failures and all(proof.outcome != "refuted" for proof in proofs)

    if as_json:
        report = {"board": board.name, "gpu": target.runner, "machine": machine}
        output.print_json(report | {"passed": passed, "tests": verdicts, "proofs": proofs})
    else:
        console = output.console()

        def say(paragraph: str) -> None:
            console.print("\n" + output.printable(paragraph, keep="\t\n"), soft_wrap=True)

        console.print(_table(job, verdicts))
        told = set()
        for verdict in failures:
            # A fault is told once for each place in the source, however many shapes meet it.
            cause = (verdict.fault.kind, verdict.fault.source) if verdict.fault else verdict.shape
            if cause not in told:
                told.add(cause)
                heading = f"{verdict.shape}, {verdict.distribution} inputs"
                say(f"{heading}:\n{verdict.failure}")
        for remark in dict.fromkeys(verdict.remark for verdict in verdicts if verdict.remark):
            say(f"Note: {remark}")
        for proof in proofs:
            say(f"sentryward on {proof.kernel}: {proof.outcome}. {proof.detail}")
        where = "on hardware" if machine.evidence == "hardware" else "in the emulator"
        say(
            f"{len(verdicts) - len(failures)} of {len(verdicts)} passed: {target}, run {where} "
            f"({machine.name}, {machine.software})."
        )
        if machine.cannot_see:
            console.print(f"The emulator cannot see {machine.cannot_see}.")
    if not passed:
        raise typer.Exit(SubmissionError.exit_status)


def _table(job: "Job", verdicts: "list[Verdict]") -> "Table":
    from fp4sub.harness.jobs import DISTRIBUTIONS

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


def _cell(verdict: "Verdict") -> str:
    if verdict.fault and verdict.fault.kind == "unsupported":
        return "refused"
    return "FAIL" if verdict.failure else "pass"
