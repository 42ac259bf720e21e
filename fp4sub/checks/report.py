"""Every check on one file, with a verdict for each step."""

import multiprocessing
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct, structs

from fp4sub.boards import Destination, Shape
from fp4sub.checks.builds import WARM_UP_SECONDS, Build, KernelUse
from fp4sub.checks.compilation import compile_submission, has_source
from fp4sub.checks.findings import Finding
from fp4sub.checks.gate import by_architecture, with_origins
from fp4sub.checks.rules import Step, check_rules
from fp4sub.checks.sizes import shared_bytes
from fp4sub.errors import InputError, SubmissionError
from fp4sub.render import Submission
from fp4sub.sources import Sources
from fp4sub.tables.reach import example_shapes

COMPILATION = "compilation"


class Report(Struct, frozen=True):
    steps: tuple[Step, ...]
    builds: tuple[Build, ...] = ()
    obstacle: int = 0  # the exit status for whatever kept compilation from running

    @property
    def failed(self) -> bool:
        return any(step.status == "failed" for step in self.steps)

    @property
    def exit_status(self) -> int:
        return SubmissionError.exit_status if self.failed else self.obstacle

    @property
    def seconds(self) -> float:
        return sum(build.seconds for build in self.builds)


def check_file(
    content: bytes,
    target: Destination | None,
    path: Path | None = None,
    compiles: bool = True,
    shapes: Sequence[Shape] | None = None,
) -> Report:
    """The file is not run unless `shapes` are given. Without a `path`, it is `target`'s render."""
    steps = check_rules(content, target, path)
    _, syntax, _ = steps

    def without_compiling(reason: str, obstacle: int = 0) -> Report:
        return Report((*steps, Step.not_run(COMPILATION, reason)), (), obstacle)

    if not compiles:
        return without_compiling("--no-compile was given")
    if syntax.status != "passed":
        return without_compiling("the file cannot be imported")
    text = content.decode()
    if target is None and has_source(text):
        reason = "the file names no board and GPU that go together. Pass --board and --gpu."
        return without_compiling(reason, InputError.exit_status)
    builds = compile_submission(text, target, shapes, path) if target else []
    if not builds:
        return without_compiling("found no source that fp4sub can compile")

    step = Step.ran(COMPILATION, tuple(dict.fromkeys(_findings(builds))))
    skipped = [build.skipped for build in builds if build.skipped]
    if skipped and step.status == "passed":
        step = structs.replace(step, status="not run", reason=" ".join(dict.fromkeys(skipped)))
    obstacle = max((build.exit_status for build in builds), default=0)
    ran = tuple(build for build in builds if build.compiler and not build.skipped)
    return Report((*steps, step), ran, obstacle)


def check_render(submission: Submission, compiles: bool = True) -> Report:
    """As `check_file`, with the template behind each error and the shared memory of each launch."""
    shapes = example_shapes(submission.target.board, submission.table)
    with ThreadPoolExecutor() as pool:
        probed = submission.target, submission.table, Sources()
        probe = pool.submit(shared_bytes, *probed) if compiles else None
        report = check_file(submission.text.encode(), submission.target, None, compiles, shapes)
    steps = (
        structs.replace(step, findings=with_origins(step.findings, submission))
        for step in report.steps
    )
    built = any(build.kernels for build in report.builds) and not report.failed
    sizes = list(probe.result().values()) if probe and built else []
    builds = (
        structs.replace(build, kernels=tuple(_as_launched(k, sizes) for k in build.kernels))
        for build in report.builds
    )
    return structs.replace(report, steps=tuple(steps), builds=tuple(builds))


def check_renders(submissions: Sequence[Submission], compiles: bool) -> Iterator[Report]:
    """In order. Runners of one architecture take turns, so the second finds the first's build."""

    def check_each(group: list[Submission]) -> list[Report]:
        return [check_render(submission, compiles) for submission in group]

    groups = dict(enumerate(by_architecture(submissions)))
    longest_first = sorted(groups, key=lambda index: -len(groups[index][0].table.configs))
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        futures = {index: pool.submit(check_each, groups[index]) for index in longest_first}
        for index in groups:
            yield from futures[index].result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for child in multiprocessing.active_children():  # which Ctrl-C does not reach
            child.kill()
        pool.shutdown()


def _as_launched(kernel: KernelUse, sizes: list[int]) -> KernelUse:
    """A kernel's own code does not say how much dynamic shared memory its launch asks for."""
    if kernel.launch_shared_bytes is not None or not sizes:
        return kernel
    row = re.search(r"\bgemm<Row(\d+)>", kernel.name)
    return structs.replace(kernel, launch_shared_bytes=sizes[int(row[1])] if row else 0)


def _findings(builds: Sequence[Build]) -> Iterator[Finding]:
    for build in builds:
        yield from build.findings
        for kernel in build.kernels:
            if kernel.spill_bytes:
                message = f"{kernel.name} spills {kernel.spill_bytes} bytes of registers."
                yield Finding("spills", message, severity="notice")
    if sum(build.seconds for build in builds) > WARM_UP_SECONDS:
        message = f"here the build takes longer than the runner's limit of {WARM_UP_SECONDS} s."
        yield Finding("build time", message, severity="notice")
