import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from fp4sub.boards import find_board
from fp4sub.kernels.tcgen05 import Tcgen05
from fp4sub.toolchain import cache_dir
from tests.emulator.emulation import replaced, with_one_row

SMALL = "--shape", "m: [70, 9]; n: 264; k: 256"


@pytest.fixture
def test(fp4sub):
    """It shares the other tests' build of the emulator."""

    def run(*arguments, env=None, **options):
        shared = {"XDG_CACHE_HOME": str(cache_dir().parent)}
        return fp4sub("test", *arguments, env=shared | (env or {}), **options)

    return run


@pytest.fixture
def planted(folder):
    def write(old, new):
        text = with_one_row("grouped-gemm", Tcgen05())
        (folder / "mine.py").write_text(replaced(text, old, new))
        return "mine.py"

    return write


def path_without(tmp_path, *tools):
    """A folder with every program on PATH but these."""
    (folder := tmp_path / "bin").mkdir()
    for path in (p for f in os.get_exec_path() if Path(f).is_dir() for p in Path(f).iterdir()):
        if path.name not in (*tools, "nvidia-smi") and not (folder / path.name).is_symlink():
            (folder / path.name).symlink_to(path)
    return {"PATH": str(folder)}


def test_the_grouped_gemm_passes_every_shape_under_stress(test):
    report = json.loads(test("grouped-gemm", "--stress", "--json").stdout)
    board = find_board("grouped-gemm")
    assert report["passed"] and report["machine"]["evidence"] == "emulated"
    assert [(v["shape"], v["distribution"], v["failure"]) for v in report["tests"]] == [
        (board.spec(shape), distribution, None)
        for shape in board.tests + board.ranked
        for distribution in ("board", "full-range")
    ]
    assert report["proofs"] and all(proof["outcome"] != "refuted" for proof in report["proofs"])
    for verdict in report["tests"]:
        counts, shape = verdict["counts"], board.shape(verdict["shape"])
        assert counts["launches"] >= 1 and counts["mma_flops"] >= board.flops(shape)
        assert 0 < counts["busiest_sm_bytes_loaded"] < counts["bytes_loaded"]


def test_the_report_says_that_it_was_emulated_and_what_that_cannot_see(test):
    output = test("nvfp4_group_gemm", *SMALL).stdout
    assert "2 of 2 passed: grouped-gemm on B200, run in the emulator" in output
    assert "The emulator cannot see speed" in output


def test_a_fault_is_told_once_with_the_line_of_the_file(test, planted, folder):
    name = planted("    tcgen05_wait_ld();", "")
    output = test(name, *SMALL, "--shape", "m: [8, 8]; n: 8; k: 256", status=1).stdout
    assert output.count("missing-wait in fp4::sm100::gemm") == 1 and "0 of 4 passed" in output
    lines = enumerate((folder / name).read_text().split("\n"), 1)
    assert any(f"mine.py:{n}: {line.strip()}" in output for n, line in lines if "dealloc<" in line)


def test_host_code_that_crashes_does_not_take_fp4sub_with_it(test, planted):
    name = planted("Extent batch[", "*(volatile int*)8 = 0; Extent batch[")
    assert "the submission crashed (SIGSEGV)" in test(name, *SMALL, status=1).stderr


def test_a_file_without_directives_needs_a_board(test, planted):
    name = planted("#!POPCORN leaderboard", "# for")
    assert "pass --board" in test(name, *SMALL, status=2).stderr
    assert "2 of 2 passed" in test(name, *SMALL, "--board", "grouped-gemm").stdout


def test_triton_for_the_b200_is_refused_by_name(test, folder):
    (folder / "mine.py").write_text("#!POPCORN leaderboard nvfp4_gemm\nimport triton\n")
    assert "the emulator cannot run Triton" in test("mine.py", status=1).stderr


@pytest.mark.parametrize(
    ("board", "shape", "limit"),
    [
        ("gemm", "m: 8192; n: 8192; k: 256", "outputs, and the limit is 32,000,000"),
        ("gemv", "m: 1; k: 64; l: 999999999999", "inputs, and the limit is 500,000,000"),
        ("dual-gemm", "m: 4096; n: 4096; k: 16384", "FLOPs, and the limit is 1,000,000,000,000"),
    ],
)
def test_a_shape_too_large_to_emulate_is_refused_without_torch(test, board, shape, limit):
    prelude = "import sys; sys.modules['torch'] = None"
    assert limit in test(board, "--shape", shape, status=2, prelude=prelude).stderr


def test_stress_is_refused_for_another_gpu(test):
    assert "needs the B200" in test("gemm", "--gpu", "H100", "--stress", status=2).stderr


def test_what_is_missing_comes_with_the_command_that_installs_it(test, tmp_path):
    missing = partial(test, "grouped-gemm", *SMALL, "--stress", status=3)
    for module in "torch", "sentryward":
        message = missing(prelude=f"import sys; sys.modules['{module}'] = None").stderr
        assert f"needs {module}" in message and "-m pip install 'fp4sub[run]'" in message
    assert "apt-get install g++" in missing(env=path_without(tmp_path, "g++")).stderr


def test_nvcc_from_pypi_is_enough(test, tmp_path):
    environment = path_without(tmp_path, "nvcc")
    assert not shutil.which("nvcc", path=environment["PATH"])
    assert "2 of 2 passed" in test("grouped-gemm", *SMALL, env=environment).stdout
