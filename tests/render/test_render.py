"""What every rendered file promises."""

import ast
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fp4sub.boards import find_board
from fp4sub.cli.subject import every_target
from fp4sub.errors import InputError
from fp4sub.kernels.gemv import Gemv
from fp4sub.kernels.mma import Mma
from fp4sub.kernels.tcgen05 import Tcgen05
from fp4sub.kernels.wgmma import Wgmma
from fp4sub.render import docstring, raw_string, render, render_table
from fp4sub.sources import Sources
from fp4sub.tables import Table
from tests.kernels.rows import rendered

EVERY_TARGET = pytest.mark.parametrize("target", every_target(), ids=str)
AWKWARD_TEXT = st.text(st.sampled_from('"""\\\\\'{}\n xé'), max_size=12)


@EVERY_TARGET
def test_a_file_opens_with_its_directives_and_its_table(target):
    submission = render(target, Sources(), {})
    first, second, *_ = submission.text.splitlines()
    assert first == f"#!POPCORN leaderboard {target.leaderboard}"
    assert second == f"#!POPCORN gpu {target.runner}"
    summary = ast.get_docstring(ast.parse(submission.text))
    assert all("\n".join(row.lines()) in summary for row in submission.table.rows)


@EVERY_TARGET
def test_a_file_imports_only_torch_triton_and_the_standard_library(target):
    nodes = list(ast.walk(ast.parse(render(target, Sources(), {}).text)))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.split(".")[0] for name in names} - sys.stdlib_module_names <= {"torch", "triton"}


@EVERY_TARGET
def test_a_file_passes_ruff(target):
    text = render(target, Sources(), {}).text
    for command in ["check", "--ignore", "E501"], ["format", "--diff"]:
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", "submission.py"]
        done = subprocess.run(ruff, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_the_same_sources_give_the_same_bytes_in_any_process():
    command = [sys.executable, "-m", "fp4sub", "render", "gemm", "--gpu", "H100", "--stdout"]
    texts = {subprocess.check_output(command, env={"PYTHONHASHSEED": seed}) for seed in "12"}
    assert texts == {render(find_board("gemm").target("H100"), Sources(), {}).text.encode()}


@pytest.mark.parametrize(
    ("board", "gpu", "config", "absent"),
    [
        ("gemm", "B200", Tcgen05(), ("wgmma", "SplitK", "st.async", "SwiGlu", "select_bits")),
        ("dual-gemm", "B200", Tcgen05(block_m=64), ("Linear", "Direct")),
        ("gemm", "H100", Wgmma(), ("tcgen05", "StreamKFixup", "GridBarrier", "band_tokens")),
        ("gemm", "H100", Wgmma(share_k=2, own_steps=1), ("DataParallel", "PrePassDequantiser")),
        ("gemv", "B200", Gemv(), ("mbarrier", "dp4a")),
        ("gemv", "H100", Gemv(), ("mbarrier", "e2m1x2")),
        ("mxfp4-mm", "H100", Mma(), ("triton", "CUtensorMap", "_WORKSPACES")),
    ],
)
def test_a_file_holds_only_the_parts_in_use(board, gpu, config, absent):
    text = rendered(board, gpu, config)
    assert [word for word in absent if word in text] == []


@EVERY_TARGET
def test_no_file_allocates_and_only_those_for_ones_own_gpu_mention_streams(target):
    text = render(target, Sources(), {}).text
    assert "Malloc" not in text
    assert ("stream" in text.lower()) == (not target.listed)


@pytest.mark.parametrize(
    ("board", "gpu", "config"),
    [
        ("gemm", "B200", Tcgen05()),
        ("gemm", "H100", Wgmma(own_steps=1)),
        ("gemv", "B200", Gemv()),
        ("mxfp4-mm", "H100", Mma()),
    ],
)
def test_the_cuda_source_reads_every_key(board, gpu, config):
    code = rendered(board, gpu, config).partition("the table's rows")[0]
    assert [k for k in config.settings if f"K::{k}" not in code and f"Row::{k}" not in code] == []


def test_rows_with_the_same_settings_share_one_kernel():
    target = find_board("gemv").target("B200")
    rows = render(target, Sources(), {}).table.rows
    same = Table(tuple(replace(row, config=rows[0].config) for row in rows))
    assert render_table(target, same, Sources()).count("struct Row") == 1 < len(rows)


@given(AWKWARD_TEXT)
def test_embedded_source_keeps_every_byte(text):
    assert ast.literal_eval(f"({raw_string(text)})") == text


@given(AWKWARD_TEXT | st.text())
def test_any_text_stays_inside_the_docstring(text):
    assert ast.literal_eval(f'"""{docstring(text)}"""') == text


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("{{ bord.name }}", "'bord' is undefined"),
        ("{% if %}", "Expected an expression"),
        ("{% include 'absent.cuh' %}", "there is no templates/absent.cuh"),
        ("{{ board.name.index('?') }}", "substring not found"),
        ("{% include 'boards/gemm.py.j2' %}", "maximum recursion depth"),
    ],
)
def test_a_template_in_the_users_folder_wins_and_its_mistake_has_a_line(tmp_path, mistake, message):
    own = tmp_path / "templates/boards/gemm.py.j2"
    own.parent.mkdir(parents=True)
    own.write_text(f"# mine\n{mistake}\n")
    sources = Sources(tmp_path)
    with pytest.raises(InputError, match=rf"gemm\.py\.j2:2: {message}"):
        render(find_board("gemm").target("B200"), sources, {})
    assert sources.overrides == {"templates/boards/gemm.py.j2"}
