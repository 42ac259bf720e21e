"""Have sentryward prove a launch free of races and deadlock over all schedules.

It is slow, so it gets one reduced launch of each kernel: the first cluster alone, on just enough
work to refill its shared memory.
"""

import json
import math
import os
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fp4sub.emulator import proof_input
from fp4sub.emulator.device import Launch
from fp4sub.emulator.reports import Outcome, Proof
from fp4sub.extensions.compilers import demangle

SECONDS_PER_KERNEL = 240
MEBIBYTES_PER_PROOF = 3000
MAX_AT_ONCE = 4
MAX_OF_EACH = 3  # launches that refill their buffers, and launches that do not
MAX_BLOCK_BYTES = 400_000  # loaded by one block; the time grows with the square of it
MAX_CLUSTER_BYTES = 700_000
K_STEP = 256

_OUTCOMES: dict[str, Outcome] = {
    "race_free": "proved",
    **dict.fromkeys(("not_wellsynced", "potential_race", "invalid_lifecycle"), "refuted"),
}


@dataclass(frozen=True)
class _Candidate:
    launch: Launch
    shape: str
    k: int
    cut_k: int | None = None  # stands in for k in the kernel's arguments

    @property
    def bytes(self) -> int:
        return int(self.launch.record.first_block.bytes_loaded) * (self.cut_k or self.k) // self.k

    @property
    def shared_bytes(self) -> int:
        return int(self.launch.record.dynamic_shared_bytes)

    @property
    def max_bytes(self) -> int:
        return min(MAX_BLOCK_BYTES, MAX_CLUSTER_BYTES // int(math.prod(self.launch.record.cluster)))

    def reduced(self) -> "_Candidate":
        """With k cut to what just refills the buffers, or to a third if that is still too much."""
        scalars = proof_input.description(self.launch, {})["arguments"]
        if self.bytes <= self.max_bytes or all(scalar["value"] != self.k for scalar in scalars):
            return self
        steps_that_fit = self.k // K_STEP * self.shared_bytes // self.bytes
        refilling, short = (
            replace(self, cut_k=K_STEP * (steps + 1))
            for steps in (steps_that_fit, steps_that_fit // 3)
        )
        return refilling if refilling.bytes <= self.max_bytes else short

    def __str__(self) -> str:
        cut = f", with k cut to {self.cut_k} in its arguments" if self.cut_k else ""
        return f"the first cluster of {self.shape}{cut}"


class Prover:
    def __init__(self) -> None:
        self._candidates: dict[int, dict[str, _Candidate]] = defaultdict(dict)

    def consider(self, launches: Iterable[Launch], shape: str, k: int) -> None:
        for launch in launches:
            self._candidates[launch.record.kernel].setdefault(shape, _Candidate(launch, shape, k))

    def proofs(self) -> Iterator[Proof]:
        """One for each kernel that was launched."""
        with ThreadPoolExecutor(min(MAX_AT_ONCE, len(os.sched_getaffinity(0)))) as pool:
            yield from pool.map(_prove, (seen.values() for seen in self._candidates.values()))


def _prove(seen: Iterable[_Candidate]) -> Proof:
    """Whether sentryward takes a launch can depend on its sizes, so it may be offered several."""
    by_size = sorted(seen, key=lambda candidate: candidate.bytes)
    refilling = [c.reduced() for c in by_size if c.bytes > c.shared_bytes]
    others = [c for c in reversed(by_size) if c.bytes <= c.shared_bytes]

    deadline, details = time.monotonic() + SECONDS_PER_KERNEL, []
    for candidate in refilling[:MAX_OF_EACH] + others[:MAX_OF_EACH]:
        outcome, detail = _attempt(candidate, seconds=max(1, deadline - time.monotonic()) / 2)
        if outcome == "refuted" and candidate.cut_k:  # its host code might never launch it so
            outcome, detail = "undecided", f"{detail} To be sure, test that k with --shape."
        details.append(f"On {candidate}, {detail}")
        if outcome in ("proved", "refuted"):
            break
    first_and_last = dict.fromkeys((details[0], details[-1]))
    return Proof(demangle(by_size[0].launch.program.name), outcome, " ".join(first_and_last))


def _attempt(candidate: _Candidate, seconds: float) -> tuple[Outcome, str]:
    import sentryward  # only --stress needs it installed

    if candidate.bytes > candidate.max_bytes:
        return "not attempted", (
            f"a block loads {candidate.bytes:,} bytes, and sentryward is too slow beyond "
            f"{candidate.max_bytes:,}. Give --shape a shorter k that this kernel serves."
        )
    launch = candidate.launch
    with tempfile.TemporaryDirectory() as folder:
        ptx, description = Path(folder, "kernel.ptx"), Path(folder, "input.json")
        ptx.write_text(proof_input.ptx(launch), "utf-8")
        changes = {candidate.k: candidate.cut_k} if candidate.cut_k else {}
        description.write_text(json.dumps(proof_input.description(launch, changes)))
        report = sentryward.verify(
            ptx,
            input=description,
            timeout_seconds=seconds,
            memory_limit_mib=MEBIBYTES_PER_PROOF,
        )
    outcome = _OUTCOMES.get(report["result"], "undecided")
    if outcome == "proved":
        reuse = "" if candidate.bytes > candidate.shared_bytes else ", but no buffer is reused"
        return outcome, f"no schedule has a race or a deadlock{reuse}."
    if report["result"] == "timeout":
        return outcome, f"it has no answer after {seconds:.0f} s."
    verb = "it finds" if outcome == "refuted" else "it cannot take the kernel:"
    return outcome, f"{verb} {_finding(report, launch)}."


def _finding(report: dict[str, Any], launch: Launch) -> str:
    first: dict[str, Any] = next(iter(report["diagnostics"]), {})
    what = first.get("message") or first.get("code", "").replace("_", " ")
    witness = [*report.get("races", ())[:1], *report.get("failed_required_orders", ())[:1], first]
    ptx_lines = re.findall(r'"(?:ptx_)?line": (\d+)', json.dumps(witness))  # at any depth
    lines = (launch.module.source_lines(int(line)) for line in ptx_lines)
    places = " and ".join(dict.fromkeys(launch.source.mention(line) for line in lines if line))
    return f"{report['result']} ({what.rstrip('.')})" + (f" at {places}" if places else "")
