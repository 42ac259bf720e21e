"""The backend that runs B200 submissions on the CPU."""

import re
from pathlib import Path

from fp4sub.emulator import placement
from fp4sub.emulator.device import device
from fp4sub.emulator.inline import adopt_tensors
from fp4sub.emulator.reports import BLIND_SPOTS, SCHEDULES, Fault, Schedule, UnsupportedError
from fp4sub.emulator.torch_patches import torch_patches
from fp4sub.errors import SubmissionError
from fp4sub.harness.backends import Call, Emulator
from fp4sub.harness.problems.problem import Data

_DEVICE_QUERY = re.compile(r"[.>]is_cuda\(\)|[.>]device\(\) *(?:\.type\b|[!=]=)")
_ASSERTION = re.compile(r"CHECK|ASSERT|assert")


class EmulatedB200(Emulator):
    def __init__(self) -> None:
        super().__init__("B200 on the CPU", BLIND_SPOTS)
        adopt_tensors()

    def load(self, path: Path) -> None:
        self._host_extents = list if _branches_on_device(path) else placement.host_extents
        with device().running(host_extents=self._host_extents) as run, torch_patches(path):
            try:
                super().load(path)
            finally:
                if run.fault:
                    raise SubmissionError(f"importing the submission failed: {run.fault}")

    def call(self, data: Data, schedule: Schedule | None = None, seed: int = 0) -> Call:
        running = device().running(schedule or SCHEDULES[0], seed, host_extents=self._host_extents)
        try:
            with running as run, torch_patches(self.path):
                call = super().call(data)
        except UnsupportedError as refusal:  # other shapes may take other paths
            return Call(failure=str(refusal), fault=Fault("unsupported", str(refusal)))
        self.launches = run.launches
        failure = str(run.fault) if run.fault else call.failure
        if failure and run.rejection:
            failure += f"\n  An earlier call was refused. {run.rejection}"
        return Call(call.returned, failure, run.fault, run.unwritten_store, run.counts)


def _branches_on_device(path: Path) -> bool:
    """C++ is told that every tensor is on the GPU, so it would skip a copy that it really makes."""
    statements = path.read_text("utf-8", "replace").split(";")
    return any(_DEVICE_QUERY.search(each) and not _ASSERTION.search(each) for each in statements)
