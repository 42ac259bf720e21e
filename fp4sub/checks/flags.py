"""Which of a file's flags `check` passes on. Some flags run programs or write files."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from fp4sub.checks.findings import Finding
from fp4sub.extensions.compilers import CompilerError, nvcc, run, version

NVCC_CODE_FLAG = re.compile(
    r"""(?<!\S)(
        -[DUI]\ ?[\w=,.+/"-]+
      | --?(gencode|generate-code|arch|gpu-architecture|code|gpu-code|std|maxrregcount|ftz|fmad
           |prec-div|prec-sqrt|rdc|relocatable-device-code|Xptxas|ptxas-options)
        [=\ ][\w=,.+"\[\]-]+
      | -O\d | -G | -w
      | --?(use_fast_math|expt-[a-z-]+|extended-lambda|extra-device-vectorization|restrict
           |lineinfo|generate-line-info)
    )(?!\S)""",
    re.VERBOSE,
)
# Those of g++ and of clang.
CXX_CODE_FLAG = re.compile(
    r"""(?<!\S)(
        -[DUI]\ ?[\w=,.+/"-]+ | -O\w+ | -std=[\w+]+ | -w | -mllvm\ --?amdgpu-[\w=-]+
      | -f(no-)?(fast-math|gpu-flush-denormals-to-zero|unroll-loops|permissive) | -ffp-contract=\w+
      | -m(no-)?(cumode|unsafe-fp-atomics|avx\w*|f16c|fma) | -march=[\w-]+ | --offload-arch=gfx\w+
    )(?!\S)""",
    re.VERBOSE,
)
_FOR_ANOTHER_TOOL = re.compile(r"-X\w+|--[\w-]+-options")


def sift(flags: Sequence[str], code_flag: re.Pattern[str]) -> tuple[list[str], list[Finding]]:
    """The flags that shape the code, and what there is to say about the others."""
    given = " ".join(flags)
    passed = [word for flag in code_flag.finditer(given) for word in flag[0].split()]
    left_out = code_flag.sub("", given).split()
    findings = list(_unknown_to_nvcc(flags, left_out)) if code_flag is NVCC_CODE_FLAG else []
    if left_out and not findings:
        message = f"compiled without {' '.join(left_out)}."
        findings.append(Finding("flags", message, severity="notice"))
    return passed, findings


def _unknown_to_nvcc(flags: Sequence[str], left_out: list[str]) -> Iterator[Finding]:
    """With no value and no input, nvcc can do nothing with an option but parse it."""
    if any("forward-unknown" in flag for flag in flags):
        return
    for before, flag in pairwise(["", *flags]):
        if flag.startswith("-") and flag in left_out and not _FOR_ANOTHER_TOOL.fullmatch(before):
            name = flag.partition("=")[0]
            try:
                run([nvcc(), "--dryrun", name])
            except CompilerError as error:
                if "Unknown option" in error.log:
                    message = (
                        f"nvcc {version(nvcc())} has no option {name}. Mend its spelling, or put "
                        "-Xcompiler before it if it is for the host's compiler."
                    )
                    yield Finding("flags", message)
