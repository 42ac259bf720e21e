"""The backend that runs MI355X submissions on the CPU."""

from pathlib import Path

from fp4sub.emulator.gfx950.hip import Libraries
from fp4sub.emulator.gfx950.torch_patches import torch_patches
from fp4sub.emulator.reports import Schedule
from fp4sub.harness.backends import Call, Emulator
from fp4sub.harness.problems.problem import Data

BLIND_SPOTS = (
    "speed, the code that Triton and clang generate for gfx950, the real inline conversion and "
    "scaled MFMA (it runs models of them), or the HIP launcher's build under ROCm 7.1"
)


class EmulatedMI355X(Emulator):
    def __init__(self) -> None:
        super().__init__("MI355X on the CPU", BLIND_SPOTS)

    def load(self, path: Path) -> None:
        self._libraries = Libraries(path)
        with torch_patches(self._libraries):
            super().load(path)

    def call(self, data: Data, schedule: Schedule | None = None, seed: int = 0) -> Call:
        with torch_patches(self._libraries):
            call = super().call(data)
        fault = self._libraries.take_fault()
        return Call(failure=fault) if fault else call
