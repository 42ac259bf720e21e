"""Time GPU work as the boards do: between two events, behind a flush of L2."""

import statistics
import time
from collections.abc import Callable

import torch

from fp4sub.harness.jobs import Timing

FLUSH_BYTES = 4 << 30  # the boards fill up to 62.5 GiB, which hides more host time but no more L2
MAX_FLUSHES = 16
BACK_TO_BACK_CALLS = 15  # in a sample of any board, with peers or in a search
TARGET_ERROR = 0.001
MIN_SAMPLES, MAX_SAMPLES = 5, 100


class Stopwatch:
    def __init__(self) -> None:
        self._flush = torch.empty(FLUSH_BYTES // 4, dtype=torch.float32, device="cuda")
        self.host_seconds = 0.0  # per call, the median of the latest `time`

    def time(
        self,
        run: Callable[[], object],
        calls: int,
        method: str,
        between: Callable[[], object] = lambda: None,
        max_samples: int = MAX_SAMPLES,
    ) -> Timing:
        """Sample `run`, which makes `calls` calls, until the mean is known to 0.1%."""
        samples: list[float] = []
        host_samples = []
        flushes = 1
        while len(samples) < max_samples:
            between()
            seconds, host_seconds, hidden = self._sample(run, flushes)
            if not hidden and flushes < MAX_FLUSHES:
                flushes *= 2
                continue
            samples.append(seconds / calls)
            host_samples.append(host_seconds / calls)
            if len(samples) >= MIN_SAMPLES and _error(samples) < TARGET_ERROR * min(samples):
                break
        self.host_seconds = statistics.median(host_samples)
        method += f", behind a {flushes * FLUSH_BYTES >> 30} GiB flush of L2"
        method += "" if hidden else " that did not hide the host's time"
        mean = statistics.fmean(samples)
        return Timing(mean, _error(samples), min(samples), max(samples), len(samples), method)

    def _sample(self, run: Callable[[], object], flushes: int) -> tuple[float, float, bool]:
        start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        for _ in range(flushes):
            self._flush.fill_(42)
        start.record()
        began = time.perf_counter()
        run()
        host_seconds = time.perf_counter() - began
        end.record()
        hidden = not start.query()  # everything was queued before the flush ended
        torch.cuda.synchronize()
        return start.elapsed_time(end) / 1000, host_seconds, hidden


def _error(samples: list[float]) -> float:
    return float(statistics.stdev(samples) / len(samples) ** 0.5)
