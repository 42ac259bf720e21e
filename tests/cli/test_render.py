import hashlib
import json
import os
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fp4sub.boards import BOARDS, find_board
from fp4sub.history.store import History

CURRENT = Path("out/nvfp4_gemm/NVIDIA/submission.py")

# Stops the command just before its Nth operation on a file under out/.
STOP = """
import os, signal, sys
steps = iter(range({steps}))
def hook(event, arguments):
    if event in ("open", "os.rename", "os.mkdir") and str(arguments[0]).startswith("out"):
        writes = event != "open" or "r" not in (arguments[1] or "r")
        if writes and next(steps, None) == {steps} - 1:
            os.kill(os.getpid(), signal.{signal})
sys.addaudithook(hook)
"""


def kept(out="out"):
    history = History(Path(out), find_board("gemm").target("B200"), pytest.fail)
    return [history.content(version) for version in history.versions()][::-1]


def test_all_writes_every_runner_and_prints_only_the_paths(fp4sub):
    done = fp4sub("render", "--all")
    paths = done.stdout.splitlines()
    assert len(paths) == sum(len(board.leaderboards) + 1 for board in BOARDS)
    for path in map(Path, paths):
        _, leaderboard, gpu, _ = path.parts
        header = f"#!POPCORN leaderboard {leaderboard}\n#!POPCORN gpu {gpu}\n"
        assert path.read_text().startswith(header)
    assert "Using this folder's configs/gemm.yaml." in done.stderr


def test_every_file_is_written_even_if_nobody_reads_the_paths(fp4sub):
    reader, writer = os.pipe()
    os.close(reader)
    fp4sub("render", "dual-gemm", status=1, capture_output=False, stdout=writer)
    os.close(writer)
    assert len(list(Path("out").glob("*/*/submission.py"))) == 2


def test_a_printed_path_can_be_opened_whatever_the_terminals_encoding(fp4sub):
    done = fp4sub("render", "gemm", "--out", "é", env={"PYTHONIOENCODING": "ascii"})
    assert Path(done.stdout.strip()).is_file()


def test_the_light_commands_import_neither_torch_nor_triton(fp4sub):
    prelude = "import sys; sys.modules.update(torch=None, triton=None, numpy=None)"
    for command in "render gemm", "render mxfp4-mm", "diff gemm --set stages=3", "log gemm", "list":
        assert fp4sub(*command.split(), prelude=prelude).stdout


def test_stdout_prints_the_same_bytes_and_keeps_nothing(fp4sub):
    printed = fp4sub("render", "NVFP4_GEMM", "--gpu", "b200", "--stdout").stdout
    assert not Path("out").exists()
    fp4sub("render", "gemm", "--out", "résultats à moi")
    assert kept("résultats à moi") == [printed.encode()]


def test_a_file_that_the_server_would_refuse_is_not_written(fp4sub, edit):
    edit("stages: 6", "stages: 6\n      note: as upstream")
    error = fp4sub("render", "--all", status=1).stderr
    assert "(from configs/gemm.yaml:7)" in error
    assert not Path("out").exists()


def test_renders_at_once_each_keep_their_version(fp4sub):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: fp4sub("render", "gemm", "--set", f"stages={n}"), range(2, 6)))
    assert len(set(kept())) == 4
    assert CURRENT.read_bytes() == kept()[-1]


def test_killing_render_at_any_write_loses_nothing(fp4sub):
    fp4sub("render", "gemm")
    (first,) = kept()
    new = fp4sub("render", "gemm", "--set", "stages=3", "--stdout").stdout.encode()
    for steps in range(1, 100):
        CURRENT.write_bytes(edited := b"edit %d" % steps)
        prelude = STOP.format(steps=steps, signal="SIGKILL")
        done = fp4sub("render", "gemm", "--set", "stages=3", prelude=prelude, status=None)
        assert kept()[0] == first
        assert CURRENT.read_bytes() == edited or (CURRENT.read_bytes() == new and edited in kept())
        if done.returncode == 0:
            break
    assert steps > 10
    assert kept()[-2:] == [edited, new]


def test_ctrl_c_gives_a_message_and_leaves_no_draft(fp4sub):
    done = fp4sub("render", "gemm", prelude=STOP.format(steps=10, signal="SIGINT"), status=130)
    assert "Interrupted" in done.stderr
    assert [path.name for path in Path("out").rglob("*") if path.is_file()] == [".lock"]


def test_a_write_that_does_not_fit_names_the_file_and_loses_nothing(fp4sub):
    fp4sub("render", "gemm")
    before = kept()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    error = fp4sub("render", "gemm", "--set", "stages=3", preexec_fn=limit, status=2).stderr
    assert "submission.py: File too large" in error
    assert kept() == before == [CURRENT.read_bytes()]


def test_a_full_disk_gives_the_remedy(fp4sub):
    with Path("/dev/full").open("w") as full:
        options = {"capture_output": False, "stdout": full, "stderr": -1}
        error = fp4sub("render", "gemm", "--stdout", status=2, **options).stderr
    assert error.endswith("nothing that was kept is lost.\n")


def test_a_read_only_out_can_be_read_and_says_why_it_cannot_be_written(fp4sub):
    fp4sub("render", "gemm")
    for path in Path("out").rglob("*"):
        path.chmod(0o555)
    # Root ignores permissions, unless it gives up its capabilities.
    powerless = "import ctypes as c; c.CDLL(None).capset((c.c_int * 2)(0x20080522), bytes(24))"
    prelude = powerless * (os.geteuid() == 0)
    error = fp4sub("render", "gemm", "--set", "stages=3", prelude=prelude, status=2).stderr
    assert "Permission denied. Change its permissions" in error
    (entry,) = json.loads(fp4sub("log", "gemm", "--json", prelude=prelude).stdout)
    assert entry["sha256"] == hashlib.sha256(CURRENT.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("\tstages: 6", "gemm.yaml:6: YAML does not take a tab"),
        (
            "      note: [&a0 [x], "
            + ", ".join(f"&a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(30))
            + "]",
            "gemm.yaml:6: note must be text",
        ),
    ],
    ids=["tab", "alias bomb"],
)
def test_a_bad_table_is_refused_with_its_place(fp4sub, edit, new, message):
    edit("      stages: 6", new)
    assert message in fp4sub("render", "gemm", status=2).stderr
