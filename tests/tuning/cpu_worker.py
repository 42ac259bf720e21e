"""The tuner's worker, with the CPU for a device and a clock that the kernels advance."""

import torch

from fp4sub.boards import find_board
from fp4sub.harness.backends import Backend
from fp4sub.harness.jobs import Machine, Timing
from fp4sub.harness.problems import problem_for
from fp4sub.tuning.worker import Worker

elapsed = 0.0


def gemm(data, microseconds):
    """A right answer, in a time of the caller's choice."""
    global elapsed
    elapsed += microseconds * 1e-6
    (expected,) = problem_for(find_board("gemm")).expected(data, with_allowance=False)
    return data[-1].copy_(expected.value)


class Clock:
    def time(self, run, calls, method, max_samples):
        began = elapsed
        run()
        seconds = (elapsed - began) / calls
        return Timing(seconds, 0, seconds, seconds, max_samples, method)


class CpuWorker(Worker):
    def open(self, gpu):
        torch.set_num_threads(1)
        machine = Machine("hardware", "a CPU: not a GPU", "")
        return Backend(machine, torch.device("cpu"), synchronize=lambda: None), Clock()

    def free_bytes(self):
        return 1 << 40
