import pytest

from fp4sub.errors import SubmissionError
from fp4sub.extensions.architectures import nvcc_flags
from fp4sub.extensions.call import Extension
from fp4sub.extensions.compilers import CUBIN_FILE, PTX_FILE, compile_cuda


def built(*codes):
    flags = [f"-gencode=arch=compute_{code.partition('_')[2]},code={code}" for code in codes]
    return compile_cuda(Extension("__global__ void k() {}"), flags, "sm_100a")


@pytest.mark.parametrize(
    ("codes", "target", "is_machine_code"),
    [
        (["sm_100", "sm_100a", "sm_90a"], "sm_100a", True),
        (["sm_103a", "sm_100f", "compute_100a"], "sm_100f", True),
        (["compute_80", "compute_90", "sm_120"], "sm_90", False),
    ],
)
def test_the_code_that_the_driver_would_load_is_kept(codes, target, is_machine_code):
    folder = built(*codes)
    assert f".target {target}\n" in (folder / PTX_FILE).read_text()
    assert (folder / CUBIN_FILE).exists() == is_machine_code


@pytest.mark.parametrize("code", ["sm_90", "compute_90a", "sm_103", "compute_120"])
def test_code_that_the_gpu_cannot_load_is_refused_with_the_flag(code):
    with pytest.raises(SubmissionError, match="-gencode=arch=compute_100a,code=sm_100a"):
        built(code)


def test_native_means_the_targets_gpu_and_not_this_machines():
    assert nvcc_flags(Extension(cuda_flags=("-arch=native",)), "sm_100a") == ["-arch=sm_100"]


def test_an_architecture_that_torch_cannot_read_is_refused():
    with pytest.raises(SubmissionError, match="torch refuses 'sm_100a'"):
        nvcc_flags(Extension(arch_list="sm_100a"), "sm_100a")
