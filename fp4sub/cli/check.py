"""`fp4sub check`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from fp4sub.boards import Destination, Target
from fp4sub.checks.builds import WARM_UP_SECONDS, KernelUse
from fp4sub.checks.report import Report, check_file, check_renders
from fp4sub.checks.rules import MAX_BYTES, SAFE_NAME, deadline_notice
from fp4sub.cli import options, output
from fp4sub.cli.subject import (
    default_target,
    every_target,
    named_file,
    render_here,
    target_if_stated,
)
from fp4sub.errors import InputError
from fp4sub.files import read_at_most

STYLES = {
    "passed": "green",
    "failed": "red",
    "not run": "yellow",
    "error": "red",
    "notice": "yellow",
}


def check(
    subject: Annotated[
        str | None, options.argument("[BOARD|FILE]", "A board, or anyone's submission.")
    ] = None,
    everything: options.Everything = False,
    gpu: options.GpuName = None,
    board: options.FileBoard = None,
    settings: options.Settings = None,
    no_compile: Annotated[bool, typer.Option("--no-compile", help="Only the rules.")] = False,
    may_import: Annotated[
        bool, typer.Option("--import", help="Run FILE, for Triton and computed sources.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Apply the server's rules, and compile for the target GPU without needing one.

    Example: fp4sub check grouped-gemm --gpu B200
    """
    if everything == bool(subject):
        raise InputError("name one board or file, or pass --all.")
    targets: Sequence[Destination | None]
    path = named_file(subject, settings) if subject else None
    if path:
        content = read_at_most(path, MAX_BYTES)
        target = target_if_stated(path, content, board, gpu)
        shapes = target.board.ranked + target.board.tests if isinstance(target, Target) else ()
        report = check_file(content, target, path, not no_compile, shapes if may_import else None)
        targets, reports = [target], [report]
    else:
        targets = boards = [default_target(subject, gpu)] if subject else every_target(gpu)
        running = check_renders(render_here(boards, settings), not no_compile)
        reports = list(output.with_progress(running, len(targets), "Checking"))

    today = datetime.now(UTC).date()
    for text in dict.fromkeys(deadline_notice(target, today) for target in targets if target):
        if text:
            output.notice(f"notice: {text}")
    if as_json:
        output.print_json([_as_json(path, *each) for each in zip(targets, reports, strict=True)])
    else:
        for each in zip(targets, reports, strict=True):
            _print(path, *each)
        print(_summary(reports))
    if statuses := [report.exit_status for report in reports if report.exit_status]:
        raise typer.Exit(min(statuses))


def _as_json(file: Path | None, target: Destination | None, report: Report) -> dict[str, object]:
    return {
        "file": file,
        "board": target and target.board.name,
        "gpu": target and target.runner,
        "failed": report.failed,
        "exit_status": report.exit_status,
        "steps": report.steps,
        "builds": report.builds,
    }


def _print(file: Path | None, target: Destination | None, report: Report) -> None:
    console = output.console()

    def indented(depth: int, *parts: str | tuple[str, str]) -> None:
        for line in Text.assemble(*parts).wrap(console, console.width - depth, overflow="fold"):
            line.rstrip()
            console.print(Text(" " * depth) + line)

    title = ", for ".join(str(part) for part in (file, target) if part)
    console.print(output.printable(title), style="bold")
    for step in report.steps:
        reason = f": {output.printable(step.reason)}" if step.reason else ""
        indented(2, f"{step.name:<14}", (step.status, STYLES[step.status]), reason)
        for finding in step.findings:
            text = output.printable(finding.describe(str(file or SAFE_NAME)))
            indented(4, (finding.severity, STYLES[finding.severity]), f": {text}")
    if report.builds:
        compilers = " and ".join(dict.fromkeys(build.compiler for build in report.builds))
        cached = " when last built" if all(build.cached for build in report.builds) else ""
        limit = f"the runner allows {WARM_UP_SECONDS} s"
        indented(4, f"{compilers} took {report.seconds:.1f} s{cached}; {limit}.")
    if kernels := [kernel for build in report.builds for kernel in build.kernels]:
        console.print()
        console.print(Padding.indent(_kernel_table(kernels), 2))
        if any(kernel.launch_shared_bytes is None for kernel in kernels):
            indented(2, ("* Without any dynamic shared memory that the launch asks for.", "dim"))
    console.print()


def _kernel_table(kernels: list[KernelUse]) -> Table:
    table = output.table("Kernel", right=["Registers", "Shared, B", "Spills, B"])
    table.add_column("Tensor cores", overflow="fold")
    for kernel in kernels:
        instructions = "not counted"
        if (counts := kernel.tensor_instructions) is not None:
            instructions = "\n".join(f"{n} {opcode}" for opcode, n in counts.items()) or "none"
        launch = kernel.launch_shared_bytes
        mark = "*" if launch is None else ""
        shared = f"{kernel.shared_bytes + (launch or 0):,}{mark}"
        name = output.printable(kernel.name)
        table.add_row(name, str(kernel.registers), shared, str(kernel.spill_bytes), instructions)
    return table


def _summary(reports: list[Report]) -> str:
    failed = sum(report.failed for report in reports)
    verdict = "Failed." if failed else "Passed."
    if len(reports) > 1:
        verdict = f"{failed or len(reports)} of {len(reports)} {verdict.lower()}"
    skipped = [step.name for report in reports for step in report.steps if step.status == "not run"]
    if skipped and not failed:
        unfinished = any(report.exit_status for report in reports)
        verdict = "Could not finish." if unfinished else "Passed every step that ran."
        return f"{verdict} Not run: {', '.join(dict.fromkeys(skipped))}."
    return verdict
