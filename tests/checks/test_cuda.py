"""With the real nvcc."""

import sys
from dataclasses import replace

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


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("fp4sub.checks.cache.cache_dir", lambda: tmp_path)


def check(source, flags=(), more=""):
    call = f"load_inline('x', '', S, extra_cuda_cflags={list(flags)}, no_implicit_headers=True)"
    return check_file(f'{SUBMISSION}S = r"""{source}"""\n{more}\n{call}\n'.encode(), TARGET)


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


@pytest.mark.parametrize(
    ("source", "more", "reason"),
    [
        ("#include <absent/library.h>\n", "", "lacks the header absent/library.h"),
        ("", "S = read()", "only known at run time"),
        ("__global__ void k() {}", "import triton", "Triton"),
    ],
)
def test_what_could_not_be_compiled_has_not_passed(source, more, reason):
    step = check(source, more=more).steps[-1]
    assert step.status == "not run"
    assert reason in step.reason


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
