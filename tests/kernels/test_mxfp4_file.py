"""What the rendered file promises, apart from its values."""

import ast
import os
import subprocess
import sys

import pytest
import torch

from fp4sub.harness.backends import backend_for
from fp4sub.harness.problems.mxfp4_mm import arguments, blank_arguments
from tests.emulator.gfx950.running import H100, rendered, reports

FILES = {
    "triton": lambda: rendered(),
    "hip": lambda: rendered(kernel="hip"),
    "h100": lambda: rendered(H100, kernel="triton"),
}


@pytest.mark.parametrize("name", FILES)
def test_it_passes_ruff(name):
    for command in ["check"], ["format", "--diff"]:
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", "submission.py"]
        done = subprocess.run(ruff, input=FILES[name](), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "packages"), [("triton", {"torch", "triton"}), ("hip", {"torch"})]
)
def test_it_imports_only_what_its_kernel_needs(name, packages):
    nodes = ast.walk(ast.parse(FILES[name]()))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {getattr(node, "module", node.names[0].name).partition(".")[0] for node in imports}
    assert modules - sys.stdlib_module_names == packages


def test_it_holds_only_the_kernels_in_use():
    text = rendered(split_k=1, quantise="fused")
    for unused in "_reduce", "_quantise(", "_convert_in_software", "CUDA_SOURCE":
        assert unused not in text


def test_torch_leaves_the_hip_source_as_it_is(tmp_path):
    """On ROCm, `load_inline` first translates whatever looks like CUDA."""
    from torch.utils.hipify.hipify_python import hipify

    source = rendered(kernel="hip").split('r"""')[1].split('"""')[0]
    path = tmp_path / "cuda.cu"
    path.write_text(source)
    folders = {"project_directory": str(tmp_path), "output_directory": str(tmp_path)}
    results = hipify(**folders, extra_files=[str(path)], is_pytorch_extension=True)
    assert (tmp_path / results[str(path)].hipified_path).read_text().endswith(source)


@pytest.mark.parametrize("name", ["triton", "hip"])
def test_calls_are_checked_and_leave_no_trace(name):
    (seen,) = reports(f"{__name__}:misuse", FILES[name]())
    assert seen == {
        "n": "n must be a multiple of 16, not 24",
        "k": "k must be a multiple of 64, not 96",
        "m": "m must be positive and at most 2^21, not 0",
        "dtype": "A must have the dtype torch.bfloat16, not torch.float16",
        "scales": "B_scale_sh must have the shape (256, 8), not (16, 8)",
        "strided": "A must be contiguous and aligned to 16 bytes",
        "outputs are distinct": True,
        "compiler settings left behind": [],
    }


def misuse(job):
    backend = backend_for(job)
    backend.load(job.path)
    a, *weights, scales = good = arguments(*torch.ones(2, 16, 64, dtype=torch.bfloat16))
    cases = {
        "n": blank_arguments(4, 24, 64),
        "k": blank_arguments(4, 16, 96),
        "m": blank_arguments(0, 16, 64),
        "dtype": (a.half(), *weights, scales),
        "scales": (a, *weights, scales[:16]),
        "strided": (a[::2], *weights, scales),
    }
    seen = {name: backend.call(data).failure.partition(": ")[2] for name, data in cases.items()}
    first, second = (backend.call(good).returned for _ in range(2))
    seen["outputs are distinct"] = first.data_ptr() != second.data_ptr()
    seen["compiler settings left behind"] = [
        name for name in os.environ if name.startswith(("TRITON_HIP", "AMDGCN"))
    ]
    yield seen
