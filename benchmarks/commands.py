"""Time each command as a user meets it: cold and warm, on small and large inputs.

    python benchmarks/commands.py [PATTERN]

Each case gets a new folder. Cold is its first run, with every cache empty; warm is the best of the
next three. Python's own bytecode is compiled beforehand, as an install leaves it. The commands
that need a GPU are left out.
"""

import compileall
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import fp4sub
from fp4sub.boards import find_board
from fp4sub.history.results import BENCHMARK, Result, Time
from fp4sub.history.store import History
from fp4sub.kernels import Kernel
from fp4sub.render import render
from fp4sub.sources import Sources
from fp4sub.tuning.candidates import Candidates
from fp4sub.tuning.log import Final, Finalist, settings_of

WARM_RUNS = 3
TARGET = find_board("gemm").target("B200")
HEADER = "#!POPCORN leaderboard nvfp4_gemm\n#!POPCORN gpu NVIDIA\n"


class Case(NamedTuple):
    command: str
    given: str = ""
    prepare: Callable[[], object] = lambda: None  # in the case's folder
    status: int = 0


def versions(count: int) -> None:
    history, text = History(Path("out"), TARGET, print), render(TARGET, Sources(), {}).text
    for number in range(count):
        times = (Time(TARGET.board.spec(s), 1e-5 + number * 1e-9) for s in TARGET.board.ranked)
        result = Result(mode=BENCHMARK, gpu=TARGET.runner, times=tuple(times))
        history.record(f"{text}# {number}\n".encode(), [result], "record")


def table(rows: list[str]) -> None:
    Path("configs").mkdir()
    lines = ["version: 1", "B200:", "  shapes:", *(f"    - {row}" for row in [*rows, "{}"])]
    Path("configs/gemm.yaml").write_text("\n".join(lines))


def rows(count: int) -> None:
    table([f"{{when: {{m: {m}}}, max_ctas: {m % 148 + 1}}}" for m in range(1, count)])


def alias_bomb() -> None:
    levels = (f"&a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(50))
    table([f"note: [&a0 [x], {', '.join(levels)}]"])


def files(size: int) -> None:
    """Two unrelated submissions, with many lines in common by chance."""
    for seed, name in enumerate(("old.py", "new.py")):
        rng, text = random.Random(seed), [HEADER, "def custom_kernel(data):\n    return data\n"]
        for _ in range(size // 64):
            a, b, c = (rng.randrange(10_000, 20_000) for _ in range(3))
            text.append(f"\ndef f{a}(x):\n    y = x * {b} + {c}\n    return y  # done\n")
        Path(name).write_text("".join(text))


def long_cuda(size: int) -> None:
    """A render whose size is in its CUDA, as that of real submissions is."""
    text = render(find_board("grouped-gemm").target("B200"), Sources(), {}).text
    line = "__device__ inline int f{0:06}(int x) {{ return x * {0:6}; }}\n"
    padding = "".join(map(line.format, range((size - len(text)) // len(line.format(0)))))
    Path("new.py").write_text(text.replace("using namespace", f"{padding}using namespace"))


def results(kept: int) -> None:
    files(1000)
    versions(kept)
    lines = (f"{TARGET.board.spec(shape)}\n ⏱ 12.5 ± 0.1 µs\n" for shape in TARGET.board.ranked)
    Path("results.txt").write_text("".join(lines), encoding="utf-8")


def tuning_log(shapes: int) -> None:
    table([])
    config = render(TARGET, Sources(), {}).table.rows[-1].config
    candidates = Candidates(Sources(), Path())

    def finalist(config: Kernel, seconds: float) -> Finalist:
        source = candidates.get(TARGET, config, TARGET.board.ranked).source
        return Finalist(settings_of(config), [seconds] * 9, source=source)

    old, new = finalist(config, 2e-5), finalist(replace(config, stages=3), 1e-5)
    common = {"board": "gemm", "gpu": "B200", "machine": "B200", "compiler": ""}
    finals = (
        Final(**common, shapes=[spec], incumbent=old, challengers=[new], tried=2, failed=0)
        for spec in (f"m: {m + 1}; n: 8; k: 256" for m in range(shapes))
    )
    Path("log").write_text("\n".join(final.line() for final in finals))


CASES = (
    Case("--help"),
    Case("list"),
    Case("init"),
    Case("render grouped-gemm"),
    Case("render mxfp4-mm"),
    Case("render --all"),
    Case("render gemm --sweep"),
    Case("render gemm", "10 rows", lambda: rows(10)),
    Case("render gemm", "100 rows", lambda: rows(100)),
    Case("render gemm", "1,000 versions", lambda: versions(1000)),
    Case("render gemm", "an alias bomb", alias_bomb, status=2),
    Case("diff gemm", "1 version", lambda: versions(1)),
    Case("diff gemm", "1,000 versions", lambda: versions(1000)),
    Case("diff old.py new.py", "100 kB each", lambda: files(100_000)),
    Case("diff old.py new.py", "1 MB each", lambda: files(1_000_000)),
    Case("log gemm", "1 version", lambda: versions(1)),
    Case("log gemm", "1,000 versions", lambda: versions(1000)),
    Case("record new.py --results results.txt", "1 version", lambda: results(1)),
    Case("record new.py --results results.txt", "1,000 versions", lambda: results(1000)),
    Case("tune --apply log", "3 shapes", lambda: tuning_log(3)),
    Case("tune --apply log", "30 shapes", lambda: tuning_log(30)),
    Case("check new.py", "100 kB of Python", lambda: files(100_000)),
    Case("check new.py", "1 MB of Python", lambda: files(1_000_000), status=1),
    Case("check new.py", "1 MB of CUDA", lambda: long_cuda(1_000_000)),
    Case("check gemm --gpu B200"),
    Case("check --all"),
    Case("test gemm --gpu B200 --shape m:128;n:256;k:256"),
    Case("test gemm --gpu B200 --shape m:128;n:7168;k:16384"),
)


def measure(case: Case, environment: dict[str, str]) -> tuple[float, float, int]:
    """Seconds on the clock and on all cores, and the peak memory of the largest process in MB."""
    began = time.perf_counter()
    with Path("output").open("wb") as output:
        command = [sys.executable, "-m", "fp4sub", *case.command.split()]
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != case.status:
        sys.exit(f"fp4sub {case.command} failed:\n{Path('output').read_text()}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def main(pattern: str = "") -> None:
    compileall.compile_dir(Path(fp4sub.__file__).parent, quiet=1)
    print("| Command | Given | Cold, s | Its CPU time, s | Warm, s | Peak, MB |")
    print("|---|---|--:|--:|--:|--:|")
    for case in CASES:
        if re.search(pattern, f"{case.command} {case.given}"):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                case.prepare()
                caches = dict.fromkeys(("XDG_CACHE_HOME", "TMPDIR", "TRITON_HOME"), folder)
                cold, *warm = (measure(case, os.environ | caches) for _ in range(1 + WARM_RUNS))
            figures = f"{cold[0]:.2f} | {cold[1]:.2f} | {min(warm)[0]:.2f} | {cold[2]}"
            print(f"| `{case.command}` | {case.given} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
