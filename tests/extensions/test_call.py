"""The model of `load_inline`, against torch's own."""

import inspect

import pytest
import torch
from torch.utils import cpp_extension

from fp4sub.extensions.architectures import nvcc_flags
from fp4sub.extensions.call import load_inline


def test_it_takes_torchs_arguments():
    _, *ours = inspect.signature(load_inline).parameters.values()
    torchs = inspect.signature(cpp_extension.load_inline).parameters.values()
    assert [(p.name, p.default) for p in ours] == [(p.name, p.default) for p in torchs]


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"functions": "run", "no_implicit_headers": True},
        {"functions": ["run", "stop"], "with_pytorch_error_handling": False},
        {"functions": {"run": "Runs."}},
    ],
)
def test_the_files_are_those_that_torch_writes(keywords, tmp_path, monkeypatch):
    monkeypatch.setattr(cpp_extension, "_jit_compile", lambda *_, **__: None)
    ours = load_inline({}, "x", "int a;", ["int b;", "int c;"], **keywords)
    cpp_extension.load_inline(
        "x", "int a;", ["int b;", "int c;"], build_directory=str(tmp_path), **keywords
    )
    assert ours.sources == {path.name: path.read_text() for path in tmp_path.iterdir()}


@pytest.mark.parametrize("arch_list", ["", "native", "10.0a", "9.0+PTX;10.0", "Ada Blackwell"])
@pytest.mark.parametrize("flags", [[], ["-O3"], ["-arch=sm_100a"], ["-Xcompiler", "-march=native"]])
@pytest.mark.parametrize(("arch", "capability"), [("sm_100a", (10, 0)), ("sm_90a", (9, 0))])
def test_the_architectures_are_those_that_torch_adds(
    arch_list, flags, arch, capability, monkeypatch
):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", arch_list)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_90", "sm_100", "sm_120"])
    extension = load_inline({"TORCH_CUDA_ARCH_LIST": arch_list}, "x", "", extra_cuda_cflags=flags)
    assert set(nvcc_flags(extension, arch)) == {*flags, *cpp_extension._get_cuda_arch_flags(flags)}
