"""Compile a submission's GPU code for its target, on a machine that needs no GPU."""

import math
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from fp4sub import processes
from fp4sub.boards import Destination, Shape
from fp4sub.checks import cuda, gfx950_hip, triton_kernels
from fp4sub.checks.builds import Build
from fp4sub.checks.dependencies import INLINE_IT, check_symbols, local_headers
from fp4sub.checks.findings import Finding, only_here
from fp4sub.checks.flags import CXX_CODE_FLAG, NVCC_CODE_FLAG, sift
from fp4sub.checks.inline import INDIRECT, InlineCall, find_inline_calls
from fp4sub.checks.results import remembered
from fp4sub.errors import Fp4subError, InputError
from fp4sub.extensions.architectures import nvcc_flags
from fp4sub.extensions.call import CPP_FILE, Extension
from fp4sub.extensions.compilers import CompilerError
from fp4sub.extensions.diagnostics import diagnose, missing_header
from fp4sub.extensions.lines import LineMap

_IMPORTS_TRITON = re.compile(r"^[ \t]*(import|from) triton\b", re.MULTILINE)
_QUOTED_INCLUDE = re.compile(r'#\s*include\s*\\?"')


def has_source(text: str) -> bool:
    return bool(find_inline_calls(text) or _IMPORTS_TRITON.search(text))


def compile_submission(
    text: str, target: Destination, shapes: Sequence[Shape] | None = None, path: Path | None = None
) -> list[Build]:
    """The file is run only if `shapes` are given, to call it on. `path` is where it lies, if known.

    Findings carry the submission's line numbers.
    """
    calls, compiler = find_inline_calls(text), _Compiler(text, target)
    needs_import = any(call.unknown for call in calls) or (calls and _QUOTED_INCLUDE.search(text))
    if shapes is not None and needs_import:
        builds = compiler.import_and_build(calls, None if target.listed else path)
    else:
        builds = compiler.build(calls, "If you trust the file, pass --import, which runs it.")
    if _IMPORTS_TRITON.search(text):
        builds.append(triton_kernels.compile_kernels(text, target, shapes or ()))
    return builds


class _Compiler:
    """Of one submission's calls of `load_inline`."""

    def __init__(self, text: str, target: Destination) -> None:
        self.text, self.target = text, target
        self.imported_at = math.inf

    def import_and_build(self, found: list[InlineCall], path: Path | None) -> list[Build]:
        """Without a `path`, the file is run as on a runner, with nothing beside it."""
        with TemporaryDirectory() as folder:
            (copy := Path(folder, "submission.py")).write_bytes(self.text.encode())
            self.imported_at = copy.stat().st_mtime
            function, file = "fp4sub.checks.capture:inline_calls", (path or copy).absolute()
            try:
                calls: list[InlineCall] = list(processes.run(function, file, self.target))
            except Fp4subError as error:
                return [Build.stopped_by(error)]
            reached = {call.line for call in calls}
            if reached:
                reached |= {call.line for call in found if call.unknown == INDIRECT}
            calls += (call for call in found if call.line not in reached)
            return self.build(calls, "Running it did not get there, so build it at import.")

    def build(self, calls: Iterable[InlineCall], remedy: str) -> list[Build]:
        """`remedy` is for the calls whose arguments are not known."""
        builds = []
        for call in calls:
            if call.unknown:
                cause = f"{call.unknown} on line {call.line} is only known at run time."
                builds.append(Build.stopped_by(InputError(f"{cause} {remedy}")))
            elif call.error:
                builds.append(Build(findings=(Finding("load_inline", call.error, call.line),)))
            else:
                builds.append(self._build(call.extension, call.line))
        return builds

    def _build(self, extension: Extension, line: int) -> Build:
        """Its files are compiled at once, as ninja does. Findings with no line get `line`."""
        with ThreadPoolExecutor() as pool:
            files = list(pool.map(lambda file: self._compile(extension, file), extension.sources))
        build = Build.of_all([each for each, _ in files])
        findings = list(build.findings)
        if len(folders := [folder for _, folder in files if folder]) == len(files):
            symbols = check_symbols(extension, folders)
            findings += remembered((extension, folders), list[Finding], lambda: list(symbols))[0]
        placed = (structs.replace(each, line=each.line or line) for each in findings)
        return structs.replace(build, findings=tuple(placed))

    def _compile(self, extension: Extension, file: str) -> tuple[Build, Path | None]:
        """Without a folder if it did not compile."""
        arch, is_hip = self.target.gpu.arch, self.target.gpu.is_amd
        findings: list[Finding] = []
        try:
            if file == CPP_FILE:
                compile_file = gfx950_hip.compile_cpp if is_hip else cuda.compile_cpp
                flags, findings = sift(extension.cpp_flags, CXX_CODE_FLAG)
            elif is_hip:
                compile_file = gfx950_hip.compile_hip
                flags, findings = sift(extension.cpp_flags + extension.cuda_flags, CXX_CODE_FLAG)
            else:
                compile_file = cuda.compile_cuda
                flags, findings = sift(nvcc_flags(extension, arch), NVCC_CODE_FLAG)
            try:
                build, folder = compile_file(extension, flags, arch)
            except CompilerError as error:
                return Build(findings=(*self._errors(error, extension), *findings)), None
        except Fp4subError as error:
            return Build.stopped_by(error).with_findings(findings), None
        source = extension.sources[file]
        for number, name in local_headers(extension, source, flags, folder, self.imported_at):
            line = LineMap(source, self.text).line(number)
            findings.append(only_here("headers", name, INLINE_IT, line, self.target))
        return build.with_findings(findings), folder

    def _errors(self, error: CompilerError, extension: Extension) -> tuple[Finding, ...]:
        diagnostics = diagnose(error, extension, self.text, self.target.gpu.arch)
        if header := missing_header(error.log):
            message = f"{header} is neither here nor known to be on the runner. {INLINE_IT}"
            return (Finding("headers", message, diagnostics[0][1]),)
        return tuple(Finding("compiler", *diagnostic) for diagnostic in diagnostics)
