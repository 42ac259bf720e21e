"""With the real nvcc."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec import structs

from fp4sub.boards import Target, find_board
from fp4sub.checks.report import check_file
from fp4sub.kernels.triton_gemm import TritonGemm
from fp4sub.render import render_table
from fp4sub.sources import Sources
from fp4sub.tables import Row, Table
from tests.history.samples import SUBMISSION

TARGET = find_board("gemm").target("B200")
KERNELS = """
__global__ void multiply(float* out, unsigned a) {
  __shared__ float staged[300];
  float d[4] = {};
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%4}, "
      "{%0,%1,%2,%3};" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a));
  staged[threadIdx.x] = d[0];
  __syncthreads();
  *out = staged[a];
}
__global__ void __maxnreg__(24) crowded(volatile float* data) {
  float held[64];
  _Pragma("unroll") for (int i = 0; i < 64; ++i) held[i] = data[i];
  _Pragma("unroll") for (int i = 0; i < 64; ++i) data[i] = held[63 - i];
}
"""
TCGEN05 = '__global__ void k() { asm("tcgen05.fence::before_thread_sync;"); }'
FLAG = "-gencode=arch=compute_100a,code=sm_100a"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def check(source, flags=(), more="", cpp="", target=TARGET, **keywords):
    keywords = {"extra_cuda_cflags": list(flags), "is_python_module": False} | keywords
    call = f"load_inline('x', {cpp!r}, S, no_implicit_headers=True, **{keywords})"
    text = f'{SUBMISSION}S = r"""{source}"""\n{more}\n{call}\n'
    return check_file(text.encode(), target, Path("submission.py"))


def findings(*arguments, **keywords):
    return check(*arguments, **keywords).steps[-1].findings


def test_resources_are_reported_and_an_unchanged_file_is_not_built_again():
    report = check(KERNELS)
    crowded, multiply = report.builds[0].kernels
    assert (multiply.shared_bytes, multiply.spill_bytes) == (1200, 0)
    assert multiply.tensor_instructions == {"HMMA.1688.F32": 1}
    assert (crowded.registers, crowded.tensor_instructions) == (24, {})
    assert report.steps[-1].status == "passed"
    assert [(f.rule, f.severity) for f in report.steps[-1].findings] == [("spills", "notice")]

    (again,) = check(KERNELS, more="# only the Python has changed").builds
    assert again == structs.replace(report.builds[0], cached=True)


def test_a_build_that_ctrl_c_cuts_short_is_not_remembered(tmp_path, monkeypatch):
    (tool := tmp_path / "nvdisasm").write_text(f"#!{sys.executable}\nraise KeyboardInterrupt\n")
    tool.chmod(0o755)
    monkeypatch.setattr("fp4sub.checks.cuda._disassembler", lambda: str(tool))
    with pytest.raises(KeyboardInterrupt):
        check(KERNELS)
    tool.write_text("#!/bin/sh\n")
    assert not check(KERNELS).builds[0].cached


def test_a_compilers_error_has_the_submissions_line():
    (finding,) = check("\n__global__ void k() {\n  missing();\n}\n").steps[-1].findings
    assert (finding.line, finding.is_error) == (11, True)
    assert "missing" in finding.message


def test_code_for_another_architecture_fails_and_flags_that_write_files_are_left_out(tmp_path):
    flags = ["-gencode=arch=compute_90a,code=sm_90a", f"--output-file={tmp_path}/written"]
    wrong, left_out = check("__global__ void k() {}", flags).steps[-1].findings
    assert "build for sm_90a, and the GPU is sm_100a" in wrong.message
    assert "compiled without --output-file" in left_out.message
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize("flags", [[], ["-arch=sm_100a"]])
def test_an_instruction_that_torchs_architecture_lacks_fails_with_the_flag(flags, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "10.0a")
    (finding,) = findings(TCGEN05, flags)
    assert finding.is_error and "tcgen05.fence" in finding.message and FLAG in finding.message


def test_the_flag_or_the_files_own_list_gives_the_architecture():
    assert findings(TCGEN05, [FLAG]) == ()
    assert findings(TCGEN05, more="import os; os.environ['TORCH_CUDA_ARCH_LIST'] = '10.0a'") == ()


def test_a_flag_that_nvcc_lacks_fails_unless_it_is_for_another_tool():
    (finding,) = findings("int x;", ["--use_fastmath", "-Xcompiler", "-Wall"])
    assert finding.is_error and "no option --use_fastmath" in finding.message


@pytest.mark.parametrize(
    ("declared", "defined", "missing"),
    [
        ("void run(int);", "void run(int) {}", []),
        ("void run(int);", "void run(long) {}", ["run(int)"]),
        ("void run(int);", "static void run(int) {}", ["run(int)"]),
        ('extern "C" void run(int);', "void run(int) {}", ["run"]),
        ('extern "C" int putchar(int);\n#define run putchar\n', "int x;", []),
    ],
)
def test_what_is_used_must_be_defined(declared, defined, missing):
    found = findings(defined, cpp=f"{declared} void call() {{ run(1); }}")
    assert [finding.message.partition(" is used")[0] for finding in found] == missing


def test_a_python_module_needs_an_initialiser_of_its_own_name():
    for name, rules in ("x", []), ("y", ["symbols"]):
        found = findings("", cpp=f'extern "C" void PyInit_{name}() {{}}', is_python_module=True)
        assert [finding.rule for finding in found] == rules


def test_a_name_in_functions_that_the_source_lacks_fails():
    cpp = "#include <pybind11/pybind11.h>\nint run(int x) { return x; }"
    (finding,) = findings("", cpp=cpp, functions=["runn"], with_pytorch_error_handling=False)
    assert finding.is_error and "runn" in finding.message


def test_a_local_header_serves_only_ones_own_gpu_and_is_read_again_when_it_changes(tmp_path):
    (header := tmp_path / "tile.cuh").write_text("constexpr int tile = 64;")
    source = '\n#include "tile.cuh"\nstatic_assert(tile == 64);'
    paths = {"extra_include_paths": [str(tmp_path)]}
    h100 = TARGET.board.target("H100")
    for target, severity in (TARGET, "error"), (h100, "notice"):
        (finding,) = findings(source, target=target, **paths)
        assert (finding.rule, finding.line, finding.severity) == ("headers", 10, severity)
    header.write_text("constexpr int tile = 32;")
    assert check(source, target=h100, **paths).failed


@pytest.mark.parametrize(
    ("source", "more", "exit_status", "words"),
    [
        ('#include "mine.cuh"\n', "", 1, "mine.cuh is neither here nor"),
        ("#include <cuda_fp61.h>", "", 1, "cuda_fp61.h is neither here nor"),
        ('#include "cutlass/absent.h"\n', "", 3, "lacks the header cutlass/absent.h"),
        ("", "S = read()", 2, "only known at run time. If you trust the file, pass --import"),
        ("__global__ void k() {}", "import triton", 0, "compiles no Triton"),
    ],
)
def test_what_could_not_be_compiled_has_not_passed(source, more, exit_status, words):
    report = check(source, more=more)
    step = report.steps[-1]
    assert (report.exit_status, step.status == "passed") == (exit_status, False)
    assert words in (step.reason or step.findings[0].message)


def test_importing_gives_a_source_that_is_computed_and_a_header_that_the_file_writes():
    text = f"""{SUBMISSION}
import ctypes, pathlib
from torch.utils.cpp_extension import load_inline

pathlib.Path("tile.cuh").write_text("#define TILE 64")

def build(name):
    source = f'#include "tile.cuh"\\n__global__ void {{name}}(int* x) {{{{ *x = TILE; }}}}'
    options = dict(extra_include_paths=["."], no_implicit_headers=True, is_python_module=False)
    return ctypes.CDLL(load_inline("x", "", source, **options))

build(f"on_sm{{torch.cuda.get_device_capability()[0]}}")
operator = torch.ops.mine.run

def custom_kernel(data):
    build(f"of_{{len(data)}}").launch()
"""
    report = check_file(text.encode(), TARGET, shapes=TARGET.board.tests)
    assert (report.steps[-1].status, report.steps[-1].findings) == ("passed", ())
    assert [k.name for build in report.builds for k in build.kernels] == ["on_sm10", "of_7"]


def test_triton_kernels_for_hopper_are_compiled_only_when_the_file_may_be_run():
    mxfp4 = find_board("mxfp4-mm")
    shape = mxfp4.shape("m: 16; n: 32; k: 256")
    target = Target(replace(mxfp4, ranked=(shape,), tests=()), "H100")
    table = Table((Row({}, TritonGemm(convert="software", block_n=32), "", ""),))
    content = render_table(target, table, Sources()).encode()
    assert "--import" in check_file(content, target).steps[-1].reason
    report = check_file(content, target, shapes=[shape])
    ((kernel,),) = (build.kernels for build in report.builds)
    assert (report.steps[-1].status, kernel.name) == ("passed", "_gemm(m=16, n=32, k=256)")
    assert any("MMA" in opcode for opcode in kernel.tensor_instructions)


def test_a_name_or_a_folder_is_never_run_as_a_command(tmp_path):
    command = f"$(touch {tmp_path}/ran)"
    assert not check("int x;", extra_include_paths=[command]).failed
    assert check("int x;", more=f"load_inline({command!r}, '', S)").failed
    assert not (tmp_path / "ran").exists()
