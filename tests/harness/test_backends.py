import ctypes
import subprocess
import sys

import pytest

from fp4sub.boards.gpus import H100
from fp4sub.errors import SubmissionError
from fp4sub.harness import backends
from fp4sub.harness.backends import load_submission

BUILDS = """
from torch.utils.cpp_extension import load_inline
source = 'extern "C" int seven() { return 7; }'
load_inline("seven", source, no_implicit_headers=True, is_python_module=False)
def custom_kernel(data): pass
"""
WITHOUT_THE_FLAG = """
from torch.utils.cpp_extension import load_inline
source = '__global__ void k() { asm("wgmma.fence.sync.aligned;"); }'
load_inline("plain", "", source, no_implicit_headers=True, is_python_module=False)
"""
HOPPER_FLAG = "-gencode=arch=compute_90a,code=sm_90a"
LOAD = """
import pathlib, sys
from fp4sub.harness.backends import load_submission
load_submission(pathlib.Path(sys.argv[1]))
"""


def test_torchs_own_build_ignores_a_stale_lock_and_is_not_repeated(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    (tmp_path / "seven").mkdir()
    (tmp_path / "seven/lock").touch()
    (submission := tmp_path / "submission.py").write_text(BUILDS)
    library, built = tmp_path / "seven/seven.so", set()
    for _ in range(2):
        subprocess.run([sys.executable, "-c", LOAD, submission], check=True, timeout=200)
        built.add(library.stat().st_mtime_ns)
    assert len(built) == 1 and ctypes.CDLL(library).seven() == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "does not define custom_kernel"),
        ("x = 1\ny = x.z", "AttributeError on line 2"),
        ("def f(:", "SyntaxError.*line 1"),
    ],
)
def test_a_file_that_does_not_import_says_why(tmp_path, text, message):
    (tmp_path / "submission.py").write_text(text)
    with pytest.raises(SubmissionError, match=message):
        load_submission(tmp_path / "submission.py")


def test_a_file_saved_on_windows_imports_with_the_boards_task_module(tmp_path):
    text = "from task import input_t\r\ndef custom_kernel(data: input_t): return 'µ'\r\n"
    (tmp_path / "my file.txt").write_bytes(text.encode("utf-8-sig"))
    assert load_submission(tmp_path / "my file.txt")(None) == "µ"


def test_a_build_for_too_plain_an_architecture_names_the_flag(tmp_path, monkeypatch):
    monkeypatch.setattr(backends, "local_gpu", lambda: H100)
    log = "ptxas a.ptx, line 9; error: Instruction 'wgmma.fence' not supported on .target 'sm_90'"
    (tmp_path / "submission.py").write_text(f"raise RuntimeError({log!r})")
    with pytest.raises(SubmissionError, match=f"build for sm_90. Put {HOPPER_FLAG} in"):
        load_submission(tmp_path / "submission.py")


@pytest.mark.gpu
def test_torchs_own_build_on_a_gpu_names_the_flag(tmp_path):
    (tmp_path / "submission.py").write_text(WITHOUT_THE_FLAG)
    command = [sys.executable, "-m", "fp4sub", "test", tmp_path / "submission.py"]
    done = subprocess.run([*command, "--board=gemm", "--gpu=H100"], capture_output=True, text=True)
    assert done.returncode == 1 and HOPPER_FLAG in done.stderr
