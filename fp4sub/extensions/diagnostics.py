"""Read a compiler's messages in the submission's terms."""

import re
from collections.abc import Iterator

from fp4sub.errors import MissingError
from fp4sub.extensions.architectures import missing_flag
from fp4sub.extensions.call import Extension
from fp4sub.extensions.compilers import CompilerError
from fp4sub.extensions.lines import LineMap
from fp4sub.toolchain import INSTALL_RUN

MAX_ERRORS = 10

# The headers that a runner's image has and this machine may not: those of the vendors' libraries,
# torch and Python, and the newer ones of C++.
RUNNER_HEADER = re.compile(
    r"""(cutlass|cute|cuda|cub|thrust|nv|nvtx3|crt|cooperative_groups|torch|ATen|c10|pybind11
         |hip\w*|roc[a-z]+|hsa|ck|ck_tile|opus)/.+
      | (cublas|cudnn|cufft|curand|cusolver|cusparse|cupti|nccl|nvrtc|nvml|nvJitLink|hipblas
         |rocblas|aiter_)\w*\.h(pp)?
      | cuda(_(bf16|fp16|fp8|fp6|fp4|runtime|runtime_api|pipeline|profiler_api|tile)|Typedefs)?\.h
      | (Python|mma|omp|cooperative_groups)\.h | format | expected | stdfloat""",
    re.VERBOSE,
)
# nvcc writes `cuda.cu(12): error: ...`, and the others `cuda.cu:12:5: error: ...`.
_PLACE = re.compile(r"(?:\./)?(cuda\.cu|main\.cpp)[(:](\d+)[\d:)]* +")
_ERROR = re.compile(r"\b(?:error|fatal)\b[^:]{0,20}:")
_MISSING_HEADER = re.compile(r"fatal error: (?:(.+): No such file|'(.+)' file not found)")


Diagnostic = tuple[str, int | None]  # a message, and the submission's line


def diagnose(
    error: CompilerError, extension: Extension, submission: str, arch: str
) -> list[Diagnostic]:
    """The first errors. Raises MissingError if it is this machine that is at fault."""
    header = missing_header(error.log)
    if header and RUNNER_HEADER.fullmatch(header):
        advice = "Put its folder on CPLUS_INCLUDE_PATH."
        if header in ("torch/extension.h", "torch/types.h"):
            advice = INSTALL_RUN
        raise MissingError(f"this machine lacks the header {header}. {advice}")
    maps = {file: LineMap(source, submission) for file, source in extension.sources.items()}
    diagnostics = []
    for text in list(dict.fromkeys(_errors(error.log)))[:MAX_ERRORS]:
        place = _PLACE.match(text)
        line = maps[place[1]].line(int(place[2])) if place and place[1] in maps else None
        diagnostics.append((text[place.end() :] if place and line else text, line))
    if remedy := missing_flag(error.log, arch):
        return [(f"{diagnostics[0][0]}: {remedy}", None)]
    return diagnostics or [(str(error), None)]


def missing_header(log: str) -> str | None:
    found = _MISSING_HEADER.search(log)
    return found[1] or found[2] if found else None


def _errors(log: str) -> Iterator[str]:
    for line in log.splitlines():
        if not line.startswith(" ") and _ERROR.search(line):  # quoted source is indented
            yield re.sub(r"^ptxas \S+, line \d+; error +:", "ptxas:", line).strip()
