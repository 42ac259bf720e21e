"""From the arguments of `load_inline` to the files that torch would write."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

CUDA_FILE, CPP_FILE = "cuda.cu", "main.cpp"

_CUDA_HEADERS = "#include <torch/types.h>", "#include <cuda.h>", "#include <cuda_runtime.h>"
_CPP_HEADERS = ("#include <torch/extension.h>",)

Texts = str | Sequence[str] | None
Words = Sequence[str] | None


class Extension(NamedTuple):
    """One call. Its flags are the caller's alone, split into words as the shell splits them."""

    cuda: str = ""  # the text of CUDA_FILE, which on ROCm is HIP
    cpp: str = ""  # the text of CPP_FILE, bindings included
    name: str = ""  # empty if it is not known
    cuda_flags: tuple[str, ...] = ()
    cpp_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    include_paths: tuple[str, ...] = ()
    is_python_module: bool = False
    arch_list: str = ""  # TORCH_CUDA_ARCH_LIST at the time of the call
    rocm_arch_list: str = ""  # PYTORCH_ROCM_ARCH

    @property
    def torch_adds_architectures(self) -> bool:
        return not any("arch" in flag for flag in self.cuda_flags)

    @property
    def sources(self) -> dict[str, str]:
        """By file name, without those that are empty."""
        files = {CUDA_FILE: self.cuda, CPP_FILE: self.cpp}
        return {file: source for file, source in files.items() if source}


def load_inline(
    environment: Mapping[str, str],
    /,
    name: str,
    cpp_sources: Texts,
    cuda_sources: Texts = None,
    sycl_sources: object = None,
    functions: str | list[str] | dict[str, str] | None = None,
    extra_cflags: Words = None,
    extra_cuda_cflags: Words = None,
    extra_sycl_cflags: object = None,
    extra_ldflags: Words = None,
    extra_include_paths: Words = None,
    build_directory: object = None,
    verbose: object = False,
    with_cuda: object = None,
    with_sycl: object = None,
    is_python_module: bool = True,
    with_pytorch_error_handling: bool = True,
    keep_intermediates: object = True,
    use_pch: object = False,
    no_implicit_headers: bool = False,
) -> Extension:
    """Takes torch's arguments after `environment`. Wrong ones raise TypeError or ValueError."""

    def joined(headers: Sequence[str], parts: list[str]) -> str:
        if not "".join(parts).strip():  # the headers alone would take long, and define nothing
            return ""
        return "\n".join(parts if no_implicit_headers else [*headers, *parts])

    if re.search(r"[^\w.+-]", name or ""):
        raise ValueError(f"the name {name!r} cannot be that of a macro and a file")
    cpp = _listed(cpp_sources)
    if functions is not None:
        cpp += _bindings(functions, with_pytorch_error_handling)
    return Extension(
        cuda=joined(_CUDA_HEADERS, _listed(cuda_sources)),
        cpp=joined(_CPP_HEADERS, cpp),
        name=name or "",
        cuda_flags=_words(extra_cuda_cflags),
        cpp_flags=_words(extra_cflags),
        link_flags=_words(extra_ldflags),
        include_paths=tuple(str(Path(path).absolute()) for path in extra_include_paths or ()),
        is_python_module=bool(is_python_module),
        arch_list=environment.get("TORCH_CUDA_ARCH_LIST", ""),
        rocm_arch_list=environment.get("PYTORCH_ROCM_ARCH", ""),
    )


def without_comments(source: str) -> str:
    """No line moves."""
    comment = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
    return re.sub(comment, lambda found: "\n" * found[0].count("\n"), source)


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def _words(flags: Words) -> tuple[str, ...]:
    return tuple(shlex.split(" ".join(flags or ())))


def _bindings(functions: str | list[str] | dict[str, str], handles_errors: bool) -> list[str]:
    if isinstance(functions, str | list):
        functions = {function: function for function in _listed(functions)}
    if not isinstance(functions, dict):
        raise ValueError(f"functions must be a list or a dict, not a {type(functions).__name__}")
    lines = []
    for function, docstring in functions.items():
        bound = f"torch::wrap_pybind_function({function})" if handles_errors else function
        lines.append(f'm.def("{function}", {bound}, "{docstring}");')
    return ["PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {", *lines, "}"]
