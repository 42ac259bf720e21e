"""Measure the device memory that a submission takes, from torch or straight from the driver."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from fp4sub.harness.jobs import Memory
from fp4sub.harness.problems.problem import Data, tensors_in


class Gauge:
    """Counts only what changes while the submission runs, so the harness's memory stays out."""

    def __init__(self) -> None:
        self._kept = 0  # since the import
        self._kept_by_calls = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        before = _in_use("current")
        try:
            yield
        finally:
            self._kept = max(self._kept + _in_use("current") - before, 0)

    def measure(self, kernel: Callable[[Data], Any], inputs: list[Data]) -> Memory:
        """The most in any one call. These must be the first calls on their shape."""
        gc.collect()  # or the harness's garbage could go during a call, and hide as much
        before, inherited, peaks = self._kept, self._kept_by_calls, [0]
        try:
            for data in inputs:
                with self.watching():
                    peaks.append(self._kept + _growth(kernel, data))
        finally:
            self._kept_by_calls += self._kept - before
        return Memory(max(peaks), inherited=max(inherited, 0))


def _growth(kernel: Callable[[Data], Any], data: Data) -> int:
    """During one call, less the outputs that it made."""
    before = _in_use("current")
    torch.cuda.reset_peak_memory_stats()
    returned = kernel(data)
    peak = _in_use("peak")
    torch.cuda.synchronize()  # only now, since it lets the driver's pools give memory back
    given = {tensor.untyped_storage().data_ptr() for tensor in tensors_in(data)}
    made = (t for t in tensors_in(returned) if t.untyped_storage().data_ptr() not in given)
    return peak - before - sum(tensor.nbytes for tensor in made)


def _in_use(moment: str) -> int:
    """Torch's tensors at that moment, and all that the driver has now given to anyone else."""
    free, total = torch.cuda.mem_get_info()
    counts: dict[str, int] = torch.cuda.memory_stats()
    others = total - free - counts["reserved_bytes.all.current"]
    return others + counts[f"requested_bytes.all.{moment}"]
