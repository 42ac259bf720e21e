"""A board of the user's own, from their submission."""

import json
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fp4sub.boards import find_board
from fp4sub.kernels.gemv import Gemv
from fp4sub.render import render
from fp4sub.render.escaping import as_template
from fp4sub.sources import Sources
from tests.emulator.emulation import with_one_row
from tests.history.samples import SUBMISSION

PIECES = [
    "{",
    "}",
    "%",
    "#",
    "-",
    "+",
    "{% raw %}",
    "{% endraw %}",
    "\n",
    "\r",
    "\r\n",
    " ",
    "\ufeff",
]
AWKWARD = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=12).map("".join)
TEMPLATE, TABLE = "templates/boards/mine.py.j2", "configs/mine.yaml"


@settings(max_examples=300)
@given(AWKWARD | AWKWARD.map(lambda text: text.replace("\r", "").replace("\n", "\r\n")))
@example('asm("mov.b32 {%0, %1}, %2;");\r\n  ')
def test_any_text_survives_as_a_template(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("project")
    (folder / "templates/boards").mkdir(parents=True)
    (folder / "templates/boards/gemv.py.j2").write_bytes(as_template(text).encode())
    assert render(find_board("gemv").target("B200"), Sources(folder), {}).text == text


def test_a_submission_goes_through_every_command_under_its_new_name(fp4sub, edit):
    Path("old.py").write_text(text := with_one_row("gemv", Gemv(block_m=4)))
    fp4sub("new", "mine", "--from", "old.py")
    assert Path(fp4sub("render", "mine").stdout.strip()).read_text() == text
    assert "mine" in [row["board"] for row in json.loads(fp4sub("list", "--json").stdout)]

    edit("auto block_m = 4;", "auto block_m = {{ row().tall }};", TEMPLATE)
    edit("keys: {}", "keys: {tall: [4, 8]}", TABLE)
    assert (
        "+   static constexpr auto block_m = 8;" in fp4sub("diff", "mine", "--set", "tall=8").stdout
    )
    assert "gemv<Row0>" in fp4sub("check", "mine").stdout
    assert "2 of 2 passed" in fp4sub("test", "mine", "--set=tall=8", "--shape=m: 9; k: 64").stdout
    explained = fp4sub("explain", "mine").stdout
    assert "kernel=own tall=4" in explained and "CTAs" not in explained
    assert "rendered" in fp4sub("log", "mine").stdout


def test_render_all_writes_each_file_once(fp4sub):
    Path("old.py").write_text(SUBMISSION)
    fp4sub("new", "mine", "--from", "old.py")
    paths = fp4sub("render", "--all", "--gpu", "B200").stdout.split()
    assert len(set(paths)) == len(paths)
    assert Path("out/nvfp4_gemm/NVIDIA/submission.py").read_text() == SUBMISSION
    fp4sub("new", "rival", "--from", "old.py")
    assert "mine and rival compete" in fp4sub("render", "--all", status=2).stderr


def test_a_file_for_ones_own_gpu_or_with_no_directives_can_be_used(fp4sub):
    Path("bare.py").write_text("def custom_kernel(data):\n    return data\n")
    assert "pass --board" in fp4sub("new", "mine", "--from", "bare.py", status=2).stderr
    fp4sub("new", "mine", "--from", "bare.py", "--board", "dual-gemm", "--gpu", "H100")
    assert fp4sub("render", "mine").stdout == "out/nvfp4_dual_gemm/H100/submission.py\n"
    assert "no mine kernel for the B200" in fp4sub("render", "mine", "--gpu=B200", status=2).stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gemm", "already a board gemm"),
        ("dual_gemm", "already a board dual-gemm"),
        ("../up", "cannot name a board"),
        ("taken", "configs/taken.yaml is already here"),
    ],
)
def test_nothing_is_overwritten_or_written_elsewhere(fp4sub, folder, name, message):
    Path("old.py").write_text(SUBMISSION)
    Path("configs/taken.yaml").write_text("mine")
    before = set(folder.parent.rglob("*"))
    assert message in fp4sub("new", name, "--from", "old.py", status=2).stderr
    assert set(folder.parent.rglob("*")) == before


@pytest.mark.parametrize("text", ["{", "[]", '{"version": 1, "problem": "?", "runner": "B200"}'])
def test_a_damaged_definition_is_named(fp4sub, text):
    Path("boards/mine").mkdir(parents=True)
    Path("boards/mine/board.json").write_text(text)
    assert "cannot read boards/mine/board.json" in fp4sub("render", "mine", status=2).stderr
    fp4sub("render", "gemm")
