"""Which architectures torch builds CUDA for, and which of the results the driver loads.

`arch` is a GPU's own, such as `sm_100a`.
"""

import re
from typing import NamedTuple

from fp4sub.errors import SubmissionError
from fp4sub.extensions.call import Extension

_SUFFIXES = "", "f", "a"  # for any later GPU, for one family, and for one GPU
_FAMILIES = {
    "Turing": "7.5+PTX",
    "Ampere": "8.0;8.6+PTX",
    "Ada": "8.9+PTX",
    "Hopper": "9.0+PTX",
    "Blackwell": "10.0;10.3;12.0;12.1+PTX",
}


class Image(NamedTuple):
    """One part of a fat binary. Of two that a GPU can run, the driver loads the greater."""

    is_machine_code: bool
    capability: int
    specificity: int  # the index of its suffix
    arch: str
    file: str

    def runs_on(self, capability: int) -> bool:
        if self.arch.endswith("a"):
            return self.capability == capability
        portable = not self.is_machine_code and not self.specificity
        return self.capability <= capability and (
            portable or self.capability // 10 == capability // 10
        )


def nvcc_flags(extension: Extension, arch: str) -> list[str]:
    """The call's flags, and the architectures that torch adds unless a flag mentions one."""
    flags = [
        re.sub(r"^(-arch=|--gpu-architecture=|)native$", rf"\1sm_{_capability(arch)}", flag)
        for flag in extension.cuda_flags
    ]
    if not extension.torch_adds_architectures:
        return flags
    listed = extension.arch_list
    if listed in ("", "native"):
        listed = f"{_capability(arch) / 10}+PTX"
    for family, members in _FAMILIES.items():
        listed = listed.replace(family, members)
    for entry in re.split("[; ]", listed):
        if not (parts := re.fullmatch(r"(\d+)\.(\da?)(\+PTX)?", entry)):
            raise SubmissionError(f"torch refuses {entry!r} in TORCH_CUDA_ARCH_LIST. {_ask(arch)}")
        name = parts[1] + parts[2]
        flags.append(f"-gencode=arch=compute_{name},code=sm_{name}")
        if parts[3]:
            flags.append(f"-gencode=arch=compute_{name},code=compute_{name}")
    return flags


def loaded_image(plan: str, arch: str) -> Image:
    """`plan` is what `nvcc --dryrun` prints."""
    parts = re.findall(r'kind=(elf|ptx),sm=(\d+)([af]?),file=([^"\s]+)', plan)
    images = [
        Image(kind == "elf", int(number), _SUFFIXES.index(suffix), f"sm_{number}{suffix}", file)
        for kind, number, suffix, file in parts
    ]
    if usable := [image for image in images if image.runs_on(_capability(arch))]:
        return max(usable)
    built = " and ".join(dict.fromkeys(image.arch for image in images)) or "no GPU"
    raise SubmissionError(f"the flags build for {built}, and the GPU is {arch}. {_ask(arch)}")


def missing_flag(log: str, arch: str) -> str | None:
    """The remedy, if ptxas refused an instruction because it was building for less than `arch`."""
    refusal = re.search(r"not supported on \.target '(\w+)'|requires \.target sm_\w+ or", log)
    if not refusal or refusal[1] == arch:
        return None
    return f"the flags make nvcc build for {refusal[1] or 'an older GPU'}. {_ask(arch)}"


def _ask(arch: str) -> str:
    flag = f"-gencode=arch={arch.replace('sm', 'compute')},code={arch}"
    return f"Put {flag} in extra_cuda_cflags, in place of any other -arch or -gencode."


def _capability(arch: str) -> int:
    return int(arch.strip("sm_af"))
