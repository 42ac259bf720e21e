"""`bench`, on a model of a GPU's memory and clock, and on a real one where there is one."""

import json
import subprocess
import sys
import weakref
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from unittest.mock import Mock

import pytest
import torch
from typer.testing import CliRunner

from fp4sub import processes
from fp4sub.boards import find_board
from fp4sub.cli import build_app
from fp4sub.errors import InputError
from fp4sub.harness import benchmark, peers
from fp4sub.harness.backends import Backend
from fp4sub.harness.jobs import Job, Machine, Memory, Timing
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.gemv import Gemv
from fp4sub.harness.problems.problem import multiply

MIB = 1 << 20
TARGET = find_board("gemv").target("H100")
SPECS = [f"m: {m}; k: 64; l: 1" for m in (8, 2, 16)]
SUBMISSION = """\
#!POPCORN leaderboard nvfp4_gemv
#!POPCORN gpu H100
from tests.harness.test_benchmark import MIB, gpu, right
{}
def custom_kernel(data):
    m = len(data[0])
    {}
"""


class Gpu:
    """Torch's allocator takes more from the driver than it is asked for, and keeps it."""

    def reset(self):
        self.outside, self.reserved, self.current, self.peak = 500 * MIB, 0, 0, 0
        self.fault = None  # which sticks, as CUDA's do

    def track(self, tensor):
        self._add(tensor.nbytes)
        weakref.finalize(tensor, self._add, -tensor.nbytes)
        return tensor

    def empty(self, size):
        return self.track(torch.empty(size, dtype=torch.uint8))

    def _add(self, size):
        self.current += size
        self.peak = max(self.peak, self.current)
        self.reserved = max(self.reserved, self.current + 20 * MIB)

    def mem_get_info(self):
        return (1 << 36) - self.outside - self.reserved, 1 << 36

    def memory_stats(self):
        return {
            "reserved_bytes.all.current": self.reserved,
            "requested_bytes.all.current": self.current,
            "requested_bytes.all.peak": self.peak,
        }

    def reset_peak_memory_stats(self):
        self.peak = self.current

    def synchronize(self):
        if self.fault:
            raise RuntimeError(self.fault)


class Clock:
    host_seconds = 1e-5

    def time(self, run, calls, method, between=lambda: None, max_samples=100):
        for _ in range(3):
            between()
            gpu.seconds = 2e-6
            run()
        gpu.outside += 6 * MIB  # as when torch loads kernels for the harness
        return Timing(gpu.seconds, 0, gpu.seconds, gpu.seconds, 3, method)


class Graph:
    """Replays in the time that the work which it captured claimed to take."""

    @contextmanager
    def capturing(self):
        gpu.seconds = 2e-6
        yield
        self.seconds = gpu.seconds

    def replay(self):
        gpu.seconds = self.seconds


gpu = Gpu()


def right(data):
    return problem_for(TARGET.board).expected(data, with_allowance=False)[0].value.half()


@pytest.fixture
def submission(tmp_path, monkeypatch):
    gpu.reset()
    for name in "mem_get_info", "memory_stats", "reset_peak_memory_stats", "synchronize":
        monkeypatch.setattr(torch.cuda, name, getattr(gpu, name))
    backend = Backend(Machine("hardware", "a model", ""), torch.device("cpu"), gpu.synchronize)
    monkeypatch.setattr(benchmark, "hardware", lambda _: backend)
    monkeypatch.setattr(benchmark, "Stopwatch", Clock)

    def write(body, at_import=""):
        (path := tmp_path / "submission.py").write_text(SUBMISSION.format(at_import, body))
        return path

    return write


def measurements(path):
    job = Job(path=path, target=TARGET, shapes=tuple(map(TARGET.board.shape, SPECS)))
    return list(benchmark.bench(job))[1:]


GROWING = "global held; gpu.outside += max(m * MIB - held, 0); held = max(m * MIB, held)"


@pytest.mark.parametrize(
    ("at_import", "body", "expected"),
    [
        ("", "return data[-1].copy_(right(data))", [Memory(0, 0)] * 3),
        ("", "return gpu.track(right(data))", [Memory(0, 0)] * 3),
        (
            "",
            "scratch = gpu.empty(m); return gpu.track(right(data))",
            [Memory(8, 0), Memory(2, 0), Memory(16, 0)],
        ),
        (
            "gpu.outside += MIB; scratch = gpu.empty(5)",
            "return gpu.track(right(data))",
            [Memory(MIB + 5, 0)] * 3,
        ),
        (
            "held = 0",
            f"{GROWING}; return gpu.track(right(data))",
            [Memory(8 * MIB, 0), Memory(8 * MIB, 8 * MIB), Memory(16 * MIB, 8 * MIB)],
        ),
    ],
    ids=["none", "an output", "a temporary", "taken at import", "kept and grown"],
)
def test_memory_beyond_inputs_and_outputs_is_counted(submission, at_import, body, expected):
    assert [each.memory for each in measurements(submission(body, at_import))] == expected


@pytest.mark.parametrize(
    ("body", "failure"),
    [
        ("return right(data) + (m == 2) * 100", "values are wrong"),
        ("assert m != 2; return right(data)", "AssertionError on line 7"),
        ("return seen.setdefault(m, right(data))", "values are wrong"),
        ("return seen.setdefault((m, data[0].data_ptr()), right(data))", "values are wrong"),
        ("return right(seen.setdefault(m, data))", "values are wrong"),
        ("data[4].fill_(1); return right(data)", "changed an input"),
    ],
)
def test_a_shape_that_fails_gets_no_time(submission, body, failure):
    failed = measurements(submission(body, "seen = {}"))[1]
    assert (failed.timing, failed.memory) == (None, None)
    assert failure in failed.failure


@pytest.mark.parametrize(
    ("body", "remark"),
    [
        ("return right(data).float()", "torch.float32, not torch.float16"),
        ("return right(data).abs()", "but not on the full range"),
        ("return seen.setdefault(m, data[-1].clone()).copy_(right(data))", "share an output"),
    ],
)
def test_what_the_board_passes_is_timed_with_a_remark(submission, body, remark):
    for each in measurements(submission(body, "seen = {}")):
        assert each.timing and remark in each.remark


def test_a_fault_that_sticks_to_the_gpu_ends_the_run_and_keeps_what_came_before(submission):
    body = "gpu.fault = m == 2 and 'an illegal address'; return right(data)"
    timed, failed = measurements(submission(body))
    assert timed.timing
    assert "an illegal address" in failed.failure
    assert "no more shapes" in failed.failure


def test_a_shape_too_large_for_the_gpu_is_refused(submission, monkeypatch):
    monkeypatch.setattr(Gemv, "generate", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(InputError, match="8×64×1 does not fit"):
        measurements(submission("pass"))


def test_the_command_reports_times_and_memory(submission, monkeypatch, tmp_path):
    def printed(*options):
        path = submission(f"{GROWING}; return gpu.track(right(data))", "held = 0")
        arguments = ["bench", str(path), f"--out={tmp_path}", *(f"--shape={s}" for s in SPECS)]
        result = CliRunner().invoke(build_app(), [*arguments, *options])
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.setattr(processes, "run", lambda _, job: benchmark.bench(job))
    rows = [" ".join(line.split()) for line in printed().splitlines()[2:4]]
    assert rows == ["8×64×1 1.20 2.00 ± 0.00 10.0 8.00", "2×64×1 1.20 2.00 ± 0.00 10.0 <= 8.00"]
    last = json.loads(printed("--json"))["shapes"][-1]
    assert last["memory"] == {"peak": 16 * MIB, "inherited": 8 * MIB}


def peer_of(**variants):
    """Each variant is named, and given its seconds and a factor on its result."""

    def run(products, seconds, factor):
        gpu.seconds = seconds
        return [multiply(product, with_allowance=False).value * factor for product in products]

    return lambda products, _: {
        name: partial(run, products, *variant) for name, variant in variants.items()
    }


def test_peers_are_checked_and_timed_in_their_fastest_variant(submission, monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "run", lambda _, job: benchmark.bench(job))
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", Graph.capturing)
    rivals = {
        "cuBLAS": peers.PEERS["cuBLAS"],
        "two ways": peer_of(slow=(8e-6, 1), quick=(3e-6, 1)),
        "wrong": peer_of(careless=(1e-6, 1.1)),
        "absent": Mock(side_effect=ModuleNotFoundError("no such module")),
    }
    monkeypatch.setattr(peers, "PEERS", rivals)
    path = submission("return right(data)")
    arguments = ["bench", str(path), "--peers", f"--out={tmp_path}", f"--shape={SPECS[0]}"]
    lines = CliRunner().invoke(build_app(), arguments, catch_exceptions=False).stdout.splitlines()
    assert "± 0.00 2.00 (1.00×) 3.00 (1.50×) not run not run" in " ".join(lines[2].split())
    assert lines[-5:] == [
        "ours: 15 calls back to back on distinct inputs.",
        "cuBLAS: in turn; a graph of 15 calls on distinct inputs.",
        "two ways: quick; a graph of 15 calls on distinct inputs.",
        "wrong did not run: ArithmeticError: its result is wrong",
        "absent did not run: ModuleNotFoundError: no such module",
    ]


def fp4sub(*arguments):
    command = [sys.executable, "-m", "fp4sub", *arguments, "--gpu", "H100"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.gpu
def test_the_peers_that_are_installed_are_timed_on_a_gpu(tmp_path):
    shape = "--shape=m: [16, 48]; n: 256; k: 512"
    report = json.loads(
        fp4sub("bench", "grouped-gemm", "--peers", "--json", "--out", tmp_path, shape)
    )
    installed = set(peers.PEERS) - (set() if find_spec("humming") else {"Humming"})
    assert set(report["geomeans"]) == {"floor", "ours", *installed}, report["shapes"][0]["peers"]


ON_A_GPU = """
import ctypes, torch
driver, address, held = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64(), 0
plain = custom_kernel
def custom_kernel(data):
    global held
    m = len(data[0])
    temporary = torch.empty(1000 * m, dtype=torch.uint8, device="cuda")
    if m > held:
        assert not held or driver.cuMemFree_v2(address) == 0
        assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(m << 22)) == 0
        held = m
    return plain(data)
"""


@pytest.mark.gpu
def test_memory_from_the_driver_and_from_torch_is_counted_on_a_gpu(tmp_path):
    (path := tmp_path / "submission.py").write_text(fp4sub("render", "gemv", "--stdout") + ON_A_GPU)
    report = fp4sub("bench", path, "--json", "--out", tmp_path, *(f"--shape={s}" for s in SPECS))
    found = [shape["memory"]["peak"] for shape in json.loads(report)["shapes"]]
    assert found == pytest.approx([32 * MIB, 32 * MIB, 64 * MIB], abs=4.1 * MIB)
    assert [peak % (1 << 16) for peak in found] == [8000, 2000, 16000]
