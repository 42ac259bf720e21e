"""Compile a submission's GPU code for its target, on a machine that needs no GPU."""

import re
from collections.abc import Sequence

from msgspec import structs

from fp4sub.boards import Shape, Target
from fp4sub.boards.gpus import MI355X
from fp4sub.checks import cuda, gfx950_hip, triton_kernels
from fp4sub.checks.builds import Build, Unit
from fp4sub.checks.findings import Finding
from fp4sub.checks.inline import find_inline_calls
from fp4sub.checks.origins import locate


def compile_submission(text: str, target: Target, shapes: Sequence[Shape] = ()) -> list[Build]:
    """Triton kernels are compiled by calling the file on `shapes`, so not if there are none.

    Findings carry the submission's line numbers. Raises MissingError if a tool is not installed.
    """
    builds = []
    for call in find_inline_calls(text):
        if call.unknown:
            reason = f"the value of {call.unknown} on line {call.line} is only known at run time"
            builds.append(Build(skipped=reason))
            continue
        is_hip = target.gpu == MI355X
        units = gfx950_hip.units(call) if is_hip else cuda.units(call, target.gpu.arch)
        builds += (_build(unit, text, call.line) for unit in units)
    if re.search(r"^[ \t]*(import|from) triton\b", text, re.MULTILINE):
        builds.append(triton_kernels.compile_kernels(text, target, shapes))
    return builds


def _build(unit: Unit, text: str, call_line: int) -> Build:
    def in_submission(finding: Finding) -> Finding:
        if finding.line is None:
            return finding
        place = locate(unit.source.split("\n"), finding.line, {"": text.split("\n")})
        return structs.replace(finding, line=place[1] if place else call_line)

    given = re.sub("[\"']", "", " ".join(unit.flags))
    flags = [word for flag in unit.code_flag.finditer(given) for word in flag[0].split()]
    build = unit.compile(unit.source, flags)
    findings = list(map(in_submission, build.findings))
    if left_out := unit.code_flag.sub("", given).split():
        message = f"compiled without {' '.join(left_out)}."
        findings.append(Finding("flags", message, call_line, "notice"))
    return structs.replace(build, findings=tuple(findings))
