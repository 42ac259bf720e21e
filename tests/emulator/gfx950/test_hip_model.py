"""The model must notice the mistakes that a kernel author makes."""

import pytest

from fp4sub.boards.shapes import single
from fp4sub.errors import SubmissionError
from fp4sub.harness import testing
from fp4sub.harness.jobs import Job
from fp4sub.kernels.hip_gemm import HipGemm
from tests.emulator.gfx950.running import MI355X, edited, rendered_rows

TEXT = rendered_rows([({}, HipGemm(block_m=8, block_n=64, waves_n=2, split_k=2, stages=2))])
ALONE = rendered_rows([({}, HipGemm(block_m=8, block_n=32, waves_n=1, split_k=1, stages=1))])


@pytest.fixture
def run(tmp_path):
    """HIP changes nothing in Triton, so it can run in this process."""

    def run(text):
        (tmp_path / "submission.py").write_text(text)
        job = Job(path=tmp_path / "submission.py", target=MI355X, shapes=(single(13, 144, 1344),))
        machine, board_inputs, _ = testing.test(job)
        assert "ROCm 7.1" in machine.cannot_see
        return board_inputs.failure

    return run


@pytest.mark.parametrize("text", [TEXT, ALONE], ids=["teams", "one wave"])
def test_the_kernel_passes_before_it_is_broken(run, text):
    assert run(text) is None


MISTAKES = {
    "no barrier in a team": (TEXT, "K::waves_n > 1 ? sync_workgroup() : ", "", "values are wrong"),
    "no barrier in a wave": (ALONE, ": sync_wave();", ": void();", "values are wrong"),
    "one buffer in LDS": (TEXT, "a[turn & 1]", "a[0]", "values are wrong"),
    "no barrier before the sum": (TEXT, "    sync_workgroup();\n", "", "values are wrong"),
    "scale padding is used": (TEXT, "b_scale = 0;", ";", ": nan,"),
    "an output is left out": (TEXT, "tile.column + column < n", "column < 8", ": nan,"),
    "rows past the end": (TEXT, "smaller(count, total - first)", "count", "outside its tensor"),
    "a buffer without format": (TEXT, "= 4 << 15", "= 0", "data format is zero"),
    "an MFMA in a branch": (
        TEXT,
        "sums_[i][j] = m",
        "if (lane_ < 8) sums_[i][j] = m",
        "whole wave",
    ),
    "too many threads": (TEXT, "dim3(K::kThreads)", "dim3(2048)", "1 to 16 whole waves"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_noticed(run, name):
    text, old, new, message = MISTAKES[name]
    assert message in run(edited(text, old, new))


@pytest.mark.parametrize(
    ("old", "new", "what"),
    [
        (
            "__builtin_amdgcn_sched_barrier",
            "__builtin_amdgcn_s_sleep",
            "uses __builtin_amdgcn_s_sl",
        ),
        ("__builtin_amdgcn_sched_barrier(0)", 'asm("s_nop 0")', "inline assembly"),
        ("<cstdint>", "<hip/hip_fp16.h>", "uses hip/hip_fp16.h"),
        ("is_python_module=False", "is_python_module=True", "torch's headers"),
        ("import torch\n", "import torch\nimport aiter\n", "aiter's kernels"),
    ],
)
def test_what_it_cannot_model_is_refused_by_name(run, old, new, what):
    with pytest.raises(SubmissionError, match=f"cannot run .*{what}"):
        run(edited(TEXT, old, new))


def test_a_kernel_that_writes_to_a_cpu_tensor_is_told_so(run):
    text = edited(TEXT, "a.new_empty(m, n)", "torch.empty(m, n, dtype=a.dtype)")
    assert "writes to a CPU tensor" in run(text)


def test_a_compiler_error_names_the_submissions_line(run):
    line = TEXT.partition("scale << 23")[0].count("\n") + 1
    with pytest.raises(SubmissionError, match=rf"submission.py:{line}:.*misspelt"):
        run(edited(TEXT, "scale << 23", "misspelt << 23"))
