"""Made-up results on the gemm board, in the forms that the service prints."""

import json

SHAPES = [
    f"k: {k}; l: 1; m: 128; n: {n}; seed: 7" for n, k in ((7168, 16384), (4096, 7168), (7168, 2048))
]

ROWS = f"""\
{SHAPES[0]}
 ⏱ 24.0 ± 0.05 µs
 ⚡ 23.8 µs 🐌 24.9 µs

{SHAPES[1]}
 ⏱ 12.0 µs
 ⚡ 11.9 µs 🐌 1.20 ms

{SHAPES[2]}
 ⏱ 6000 ± 8.0 ns
 ⚡ 5900 ns 🐌 6.30 µs
"""

HARNESS_LINES = f"""\
benchmark-count: 3
benchmark.0.spec: {SHAPES[0]}
benchmark.0.runs: 25
benchmark.0.mean: 24062.5
benchmark.0.err: 21.5
benchmark.1.spec: {SHAPES[1]}
benchmark.1.status: fail
benchmark.1.error: mismatch
check: fail
"""

REPORT = f"""\
**NVIDIA on GitHub ✅ success**
> ✅ Testing successful
> ✅ Leaderboard run successful

## ✅ Passed 1/1 tests:
```
✅ {SHAPES[0]}
> Maximum error: 0.0```

## Ranked Benchmark:
```
{ROWS}```

## Program stdout:
```
autotune failed once, error: no room
❌ wider tiles
 ⏱ 3 laps
```
"""

SUBMISSION = """\
#!POPCORN leaderboard nvfp4_gemm
#!POPCORN gpu NVIDIA
import torch


def custom_kernel(data):
    a, b, *_, c = data
    return torch.mm(a, b.T, out=c)
"""


def summary(*runs):
    """Each run is its mode, whether it is secret, whether it passed, and its score."""
    keys = "mode", "secret", "passed", "score"
    listed = [dict(zip(keys, run, strict=True), runner="NVIDIA") for run in runs]
    fields = {"submission_id": 7, "leaderboard": "nvfp4_gemm", "done": True, "runs": listed}
    return json.dumps(fields, indent=2)
