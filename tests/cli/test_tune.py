"""`tune` and sweeps from end to end, with a template whose kernel runs on the CPU."""

import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from fp4sub.boards import BOARDS, find_board
from fp4sub.sources import Sources
from fp4sub.tables import load_table
from fp4sub.tuning.candidates import Candidates
from fp4sub.tuning.log import Final, Finalist, Trial, settings_of
from fp4sub.tuning.runner import WORKER
from tests.test_processes import ROOT

TARGET = find_board("gemm").target("B200")
SHAPE = "m: 2; n: 8; k: 256"
CPU_WORKER = "tests.tuning.cpu_worker:CpuWorker"
ON_A_B200 = {"COMPUTE_CAPABILITY": "10.0"}
TEMPLATE = """\
{% set config = table.configs[0] %}
# {{ config.settings }}
from tests.tuning.cpu_worker import gemm

def custom_kernel(data):
    return gemm(data, {{ 8 if config.stages == 5 else 10 }})
"""
OWN_SUBMISSION = """\
#!POPCORN leaderboard nvfp4_gemm
#!POPCORN gpu NVIDIA
from tests.tuning.cpu_worker import gemm

def custom_kernel(data):
    return gemm(data, 10)
"""
# What a machine without fp4sub lacks. Python imports this file into every process.
SITE = """\
import sys
for name in "ruamel", "typer", "rich", "kernelguard", "msgspec", "platformdirs":
    sys.modules[name] = None
class Absent:
    def find_spec(self, name, path, target=None):
        if name == "fp4sub" and "sweep-" not in sys.path[0]:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
"""
SMALL_SPACE = """
from fp4sub.kernels.kernel import Space as _Space
Tcgen05.space = lambda *_: _Space({}, {"stages": (3, 5)})
"""
ON_THE_CPU = f"""
from fp4sub.tuning import runner; runner.WORKER = {CPU_WORKER!r}
from fp4sub.kernels.tcgen05 import Tcgen05{SMALL_SPACE}
"""


@pytest.fixture
def cpu_template(folder):
    (folder / "templates/boards").mkdir(parents=True)
    (folder / "templates/boards/gemm.py.j2").write_text(TEMPLATE)


def row(shape=SHAPE):
    return load_table(TARGET, Sources(), {}).row_for(TARGET.board.shape(shape))


def finalist(config, shape, seconds):
    with tempfile.TemporaryDirectory() as scratch:
        shapes = (TARGET.board.shape(shape),)
        source = Candidates(Sources(), Path(scratch)).get(TARGET, config, shapes).source
    return Finalist(settings_of(config), [seconds] * 9, source=source)


def final(shape, old, new, stages=3, **fields):
    config = row(shape).config
    return Final(
        **{"board": "gemm", "gpu": "B200", "machine": "B200", "compiler": "cc"} | fields,
        shapes=[shape],
        incumbent=finalist(config, shape, old),
        challengers=[finalist(replace(config, stages=stages), shape, new)],
        tried=2,
        failed=0,
    ).line()


def test_tune_adds_a_row_for_a_users_shape(fp4sub, folder, cpu_template):
    done = fp4sub(
        "tune", "gemm", "--shape", SHAPE, "--budget", 300, prelude=ON_THE_CPU, env=ON_A_B200
    )
    assert "gemm 2×8×256: 10.00 → 8.00 µs with stages=5 (3 tried)" in done.stdout
    assert "Tuning: 1 tried" in done.stderr
    assert (row().config.stages, row().note) == (5, "measured at 8.00 µs on a CPU: not a GPU")
    assert "# first match wins" in (folder / "configs/gemm.yaml").read_text()
    assert "No row of gemm changes" in fp4sub("tune", "--apply", "out/tuning.log").stdout


def test_in_place_tunes_each_row_on_the_shapes_that_it_serves(fp4sub, folder, cpu_template, edit):
    edit("{n: 4096, k: 7168}\n      stages: 6", "{m: {max: 1}}\n      stages: 5")
    lines = f"\ufeffgemm {SHAPE} # few", "", "GEMM m: 3; n: 16; k: 256", "gemv m: 1; k: 64"
    Path("shapes").write_bytes("\r\n".join(lines).encode())
    shapes = "--shape", "m: 1; n: 8; k: 256", "--shape-file", "shapes"
    done = fp4sub("tune", "gemm", "--in-place", *shapes, prelude=ON_THE_CPU, env=ON_A_B200)
    assert "gemm any other shape: 10.00 → 8.00 µs with stages=5" in done.stdout
    assert [
        (r.condition, r.config.stages, r.note) for r in load_table(TARGET, Sources(), {}).rows
    ] == [
        ("m <= 1", 5, "measured at 8.00 µs on a CPU: not a GPU, for 1×8×256"),
        ("", 5, "measured at 8.00 µs on a CPU: not a GPU, the geomean for 2×8×256, 3×16×256"),
    ]
    assert "No row of gemm changes" in fp4sub("tune", "--apply", "out/tuning.log").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ngem m: 1", "shapes:2: unknown board 'gem'"),
        ("gemm m: 1; n: 8; k: 7", "shapes:1: gemm does not take"),
        ("# none", "has no shape of any board"),
    ],
)
def test_a_bad_file_of_shapes_is_refused(fp4sub, folder, text, message):
    Path("shapes").write_text(text)
    assert message in fp4sub("tune", "--all", "--shape-file", "shapes", status=2).stderr


def run_sweep(path, environment, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "sitecustomize.py").write_text(SITE)
    shrink = f'FILES["fp4sub/kernels/tcgen05.py"] += {SMALL_SPACE!r}\n'
    head, main, tail = path.read_text().replace(WORKER, CPU_WORKER).rpartition("if __name__")
    (elsewhere / "sweep.py").write_text(head + shrink + main + tail)
    done = subprocess.run(
        [sys.executable, "sweep.py", "--budget", "300"],
        cwd=elsewhere,
        env=environment | ON_A_B200 | {"PYTHONPATH": f"{elsewhere}:{ROOT}"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    Path("results.txt").write_bytes(done.stdout)


@pytest.mark.parametrize("elsewhere", [False, True], ids=["here", "in a sweep"])
def test_a_users_own_kernel_is_tuned_over_its_own_keys(
    fp4sub, edit, environment, tmp_path, elsewhere
):
    Path("mine.py").write_text(OWN_SUBMISSION)
    fp4sub("new", "mine", "--from", "mine.py")
    edit("10)", "{{ 20 - row().lanes * row().unroll }})", "templates/boards/mine.py.j2")
    keys = 'keys: {lanes: [2, 4], unroll: [1, 2, 3]}\nrequire: ["lanes * unroll <= 8"]'
    edit("keys: {}", keys, "configs/mine.yaml")
    if elsewhere:
        path = fp4sub("render", "mine", "--sweep", "--shape", SHAPE).stdout.strip()
        run_sweep(Path(path), environment, tmp_path)
        done = fp4sub("tune", "--apply", "results.txt")
    else:
        options = "--shape", SHAPE, "--budget", 300
        done = fp4sub("tune", "mine", *options, prelude=ON_THE_CPU, env=ON_A_B200)
    assert "mine 2×8×256: 18.00 → 12.00 µs with lanes=4 unroll=2 (5 tried)" in done.stdout
    assert "lanes=4 unroll=2" in fp4sub("explain", "mine", "--shape", SHAPE).stdout


def test_a_sweep_does_the_same_search_without_fp4sub(fp4sub, cpu_template, environment, tmp_path):
    options = "--in-place", "--shape", SHAPE, "--shape", "m: 3; n: 16; k: 256"
    path = Path(fp4sub("render", "gemm", "--sweep", *options).stdout.strip())
    assert path == Path("out/nvfp4_gemm/NVIDIA/sweep.py")
    run_sweep(path, environment, tmp_path)
    assert "Wrote 1 row" in fp4sub("tune", "--apply", "results.txt").stdout
    assert (row().when, row().config.stages) == ({}, 5)
    assert row().note.endswith("2×8×256, 3×16×256")


def test_every_boards_sweep_loads_and_asks_for_its_gpu(fp4sub, folder, environment, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITE)
    paths = fp4sub("render", "--all", "--sweep").stdout.split()
    assert len(paths) == sum(len(board.kernels) for board in BOARDS)
    for path in paths[::3]:
        env = environment | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run([sys.executable, path], env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr[:29]) == (3, "error: this needs a GPU like ")


def test_without_a_gpu_tune_points_to_a_sweep(fp4sub):
    assert "fp4sub render gemm --gpu GPU --sweep" in fp4sub("tune", "gemm", status=3).stderr


def test_apply_takes_a_log_as_people_paste_it_and_only_real_gains(fp4sub, folder):
    faster, level, _ = map(TARGET.board.spec, TARGET.board.ranked)
    lines = ["\ufeff$ python sweep.py", final(faster, 2e-5, 1e-5), final(level, 1e-5, 0.995e-5)]
    Path("log").write_bytes("  \r\n12:00 ".join(lines).encode())
    report = json.loads(fp4sub("tune", "--apply", "log", "--json").stdout)
    assert report["changes"] == ["Wrote 1 row to configs/gemm.yaml."]
    assert (row(faster).config.stages, row(level).config.stages) == (3, 6)


def test_a_users_shape_gets_a_row_even_if_nothing_is_faster(fp4sub, folder):
    Path("log").write_text(final(SHAPE, 1e-5, 2e-5))
    fp4sub("tune", "--apply", "log")
    assert (row().config.stages, row().note) == (4, "measured at 10.00 µs on B200")


def test_apply_writes_a_copy_of_the_packaged_table(fp4sub, folder):
    (folder / "configs/gemm.yaml").unlink()
    packaged = Sources().read("configs/gemm.yaml")
    Path("log").write_text(final(SHAPE, 1e-5, 2e-5))
    fp4sub("tune", "--apply", "log")
    assert row().note == "measured at 10.00 µs on B200"
    assert Sources(folder / "absent").read("configs/gemm.yaml") == packaged


def test_apply_leaves_a_row_that_was_edited_since(fp4sub, edit):
    Path("log").write_text(final(SHAPE, 2e-5, 1e-5))
    edit("stages: 4", "stages: 2")
    assert "has changed since the search" in fp4sub("tune", "--apply", "log").stdout
    assert row().config.stages == 2


def test_apply_leaves_out_a_row_that_is_gone(fp4sub, folder):
    Path("log").write_text(final(SHAPE, 2e-5, 1e-5, row="m <= 4"))
    assert "gemm m <= 4: the table no longer has" in fp4sub("tune", "--apply", "log").stdout
    assert row().config.stages == 4


def test_a_shapes_own_row_gets_a_note_only_if_it_has_none(fp4sub, folder, edit):
    Path("log").write_text(final(SHAPE, 1e-5, 2e-5))
    fp4sub("tune", "--apply", "log")
    edit("note: measured at 10.00 µs on B200", "note: mine")
    fp4sub("tune", "--apply", "log")
    assert row().note == "mine"
    edit("note: mine", "")
    fp4sub("tune", "--apply", "log")
    assert row().note == "measured at 10.00 µs on B200"


def test_apply_reads_coloured_records_that_share_a_line(fp4sub, folder):
    first, second, _ = map(TARGET.board.spec, TARGET.board.ranked)
    records = (f"│ \x1b[32m{final(shape, 2e-5, 1e-5)}\x1b[0m │" for shape in (first, second))
    Path("log").write_text(" ".join(records), encoding="utf-8")
    assert "Wrote 2 rows" in fp4sub("tune", "--apply", "log").stdout


def trial(shape, outcome):
    heading = {"board": "gemm", "gpu": "B200", "machine": "B200", "compiler": "cc"}
    settings = settings_of(row().config) | {"stages": 3}
    return Trial(**heading, shape=shape, settings=settings, source="any", outcome=outcome).line()


def test_a_challenger_that_is_found_wrong_later_does_not_win(fp4sub, folder):
    wrong = trial("m: 9; n: 8; k: 256", "gave wrong values")
    Path("log").write_text(f"{final(SHAPE, 2e-5, 1e-5)}\n{wrong}\n")
    fp4sub("tune", "--apply", "log")
    assert row().config.stages == 4
    Path("log").write_text(f"{wrong}\n{final(SHAPE, 2e-5, 1e-5)}\n")
    fp4sub("tune", "--apply", "log")
    assert row().config.stages == 3


def test_a_log_from_other_templates_is_applied_only_by_force(fp4sub, folder, cpu_template, edit):
    table = Path("configs/gemm.yaml")
    before = table.read_text()
    fp4sub("tune", "gemm", "--shape", SHAPE, "--budget", 300, prelude=ON_THE_CPU, env=ON_A_B200)
    table.write_text(before)
    edit("def custom", "# edited\ndef custom", "templates/boards/gemm.py.j2")
    Path("log").write_text(Path("out/tuning.log").read_text().splitlines()[-1])
    assert "other templates" in fp4sub("tune", "--apply", "log", status=2).stderr
    assert table.read_text() == before
    assert "Wrote 1 row" in fp4sub("tune", "--apply", "log", "--force").stdout


def test_apply_refuses_a_cut_line_and_a_log_without_results(fp4sub, folder):
    Path("log").write_text("\n" + final(SHAPE, 2e-5, 1e-5)[:-20])
    assert "log:2: " in fp4sub("tune", "--apply", "log", status=2).stderr
    Path("log").write_text(f"{final(SHAPE, 2e-5, 1e-5)}\nfp4sub-tuning-2 final {{}}")
    assert "log:2: " in fp4sub("tune", "--apply", "log", status=2).stderr
    assert "no finished search" in fp4sub("tune", "--apply", "configs/gemm.yaml", status=2).stderr
