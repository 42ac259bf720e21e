"""The backend that runs B200 submissions on the CPU."""

from collections.abc import Iterator
from pathlib import Path

import torch

from fp4sub.emulator.allocator import adopt_tensors
from fp4sub.emulator.device import Launch, device
from fp4sub.emulator.proof import Prover
from fp4sub.emulator.refusal import UnsupportedError
from fp4sub.emulator.reports import BLIND_SPOTS, SCHEDULES, Fault, Proof, Schedule
from fp4sub.emulator.torch_patches import torch_patches
from fp4sub.errors import SubmissionError
from fp4sub.harness.backends import Backend, Call
from fp4sub.harness.jobs import Machine
from fp4sub.harness.problems.problem import Data


class EmulatedB200(Backend):
    stress_schedules = SCHEDULES[1:]

    def __init__(self) -> None:
        software = f"torch {torch.__version__}"
        machine = Machine("emulated", "B200 on the CPU", software, BLIND_SPOTS)
        super().__init__(machine, torch.device("cpu"), synchronize=lambda: None)
        adopt_tensors()
        self._prover = Prover()
        self.launches: list[Launch] = []  # of the latest call

    def load(self, path: Path) -> None:
        with device().running() as run, torch_patches(path):
            try:
                super().load(path)
            finally:
                if run.fault:
                    raise SubmissionError(f"importing the submission failed: {run.fault}")

    def call(self, data: Data, schedule: Schedule | None = None, seed: int = 0) -> Call:
        try:
            with device().running(schedule or SCHEDULES[0], seed) as run, torch_patches(self.path):
                call = super().call(data)
        except UnsupportedError as refusal:  # other shapes may take other paths
            return Call(failure=str(refusal), fault=Fault("unsupported", str(refusal)))
        self.launches = run.launches
        failure = str(run.fault) if run.fault else call.failure
        if failure and run.rejection:
            failure += f"\n  An earlier call was refused. {run.rejection}"
        return Call(call.returned, failure, run.fault, run.unwritten_store, run.counts)

    def offer_for_proof(self, shape: str, k: int) -> None:
        self._prover.consider(self.launches, shape, k)

    def proofs(self) -> Iterator[Proof]:
        return self._prover.proofs()
