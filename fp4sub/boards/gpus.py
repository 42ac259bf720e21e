"""The architectures, and the names by which runners and users know them."""

from typing import NamedTuple

from fp4sub.errors import InputError, unknown


class Gpu(NamedTuple):
    """One architecture. Its name is also its section in a table."""

    name: str
    arch: str
    multiprocessors: int
    # The rest is for the floors of FP4 problems, and is 0 where it is not known.
    flops: float = 0  # per second, sustained, on the path that FP4 operands take
    bandwidth: float = 0  # bytes per second, sustained
    launch_seconds: float = 0  # a trivial kernel among others back to back

    @property
    def is_amd(self) -> bool:
        return self.arch.startswith("gfx")

    @property
    def capability(self) -> tuple[int, int]:
        """As torch reports it: (10, 0) for sm_100a, and (9, 5) for gfx950."""
        digits = self.arch[3:5] if self.is_amd else self.arch.strip("sm_a")
        return divmod(int(digits), 10)


# H100: measured, with fp16 products. B200: the peaks that gau-nernst/gpu-mode-kernels measured.
# MI355X: AMD's datasheet.
H100 = Gpu("H100", "sm_90a", 132, 800e12, 3.0e12, 1.2e-6)
B200 = Gpu("B200", "sm_100a", 148, 5800e12, 5.9e12, 0)
MI355X = Gpu("MI355X", "gfx950", 256, 10100e12, 8.0e12, 0)

L4 = Gpu("L4", "sm_89", 58)
MI300 = Gpu("MI300", "gfx942", 304)

# The service's runners. It reaches some through Modal, and gives the others a GitHub workflow.
MODAL_RUNNERS = {
    "B200": B200,
    "H100": H100,
    "A100": Gpu("A100", "sm_80", 108),
    "L4": L4,
    "L4x4": L4,
    "T4": Gpu("T4", "sm_75", 40),
}
WORKFLOW_RUNNERS = {
    "NVIDIA": B200,  # on NVIDIA's own premises
    "B200_Nebius": B200,
    "MI355X": MI355X,
    "MI300": MI300,
    "MI300x8": MI300,
    "MI250": Gpu("MI250", "gfx90a", 104),
}
RUNNERS = MODAL_RUNNERS | WORKFLOW_RUNNERS
GPUS = RUNNERS | {"H200": H100}


def gpu_name(text: str) -> str:
    """The key of `GPUS` that `text` spells, in any letter case."""
    names = {name.upper(): name for name in GPUS}
    if text.strip().upper() not in names:
        raise InputError(unknown("GPU", text, GPUS))
    return names[text.strip().upper()]
