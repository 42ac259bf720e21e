"""`fp4sub test`."""

import typer

from fp4sub.cli import options, output
from fp4sub.errors import SubmissionError


def test(
    subject: options.BoardOrFile,
    gpu: options.GpuName = None,
    shapes: options.Shapes = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Compare a submission's values with a float64 reference.

    Example: fp4sub test grouped-gemm --shape 'm: [1, 200]; n: 384; k: 512'
    """
    from fp4sub.cli.subject import runnable
    from fp4sub.harness import worker
    from fp4sub.harness.jobs import DISTRIBUTIONS, Job

    target, path = runnable(subject, gpu, settings)
    board = target.board
    chosen = tuple(map(board.shape, shapes)) if shapes else board.tests + board.ranked
    job = Job(path=path, target=target, shapes=chosen, seed=seed)
    reports = worker.run("fp4sub.harness.testing:test", job)
    total = 1 + len(chosen) * len(DISTRIBUTIONS)
    machine, *verdicts = output.with_progress(reports, total, f"Testing {target}")
    failures = [verdict for verdict in verdicts if verdict.failure]

    if as_json:
        report = {"board": board.name, "gpu": target.runner, "machine": machine}
        output.print_json(report | {"passed": not failures, "tests": verdicts})
    else:
        console = output.console()
        table = output.table("Shape", *(f"{name} inputs" for name in DISTRIBUTIONS))
        for index, shape in enumerate(chosen):
            row = verdicts[index * len(DISTRIBUTIONS) :][: len(DISTRIBUTIONS)]
            table.add_row(board.label(shape), *("FAIL" if v.failure else "pass" for v in row))
        console.print(table)
        for verdict in failures:
            console.print(f"\n{verdict.shape}, {verdict.distribution} inputs:\n{verdict.failure}")
        console.print(
            f"\n{len(verdicts) - len(failures)} of {len(verdicts)} passed: {target}, run on "
            f"{machine.evidence} ({machine.name}, {machine.software})."
        )
    if failures:
        raise typer.Exit(SubmissionError.exit_status)
