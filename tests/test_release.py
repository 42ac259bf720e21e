"""What release 70a1e49 wrote opens whole. tests/release holds its files, which never change."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
from ruamel.yaml import YAML

from fp4sub.boards import find_board
from fp4sub.errors import InputError
from fp4sub.history.comparison import compare
from fp4sub.history.sides import named_side
from fp4sub.history.store import History
from fp4sub.kernels.kernel import OwnKeys
from fp4sub.sources import Sources
from fp4sub.tables import load_table
from fp4sub.tuning.apply import apply, read_finals
from fp4sub.tuning.log import Log, config_of

RELEASE = Path(__file__).with_name("release")
GEMM = find_board("gemm").target("B200")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "copy"))


@pytest.mark.parametrize("path", sorted(RELEASE.glob("configs/*")), ids=lambda path: path.stem)
def test_every_row_of_its_tables_loads(path):
    sections = YAML(typ="safe").load(path)
    assert sections.pop("version") == 1
    for gpu, section in sections.items():
        table = load_table(find_board(path.stem).target(gpu), Sources(RELEASE), {})
        for row, written in zip(table.rows, section["shapes"], strict=True):
            given = written.get(row.config.name, {}) | written
            for key in given.keys() - {"when", "note", "kernel", "triton", "hip", "mma", "wgmma"}:
                assert row.config.settings[key] == given[key]


def test_every_field_of_its_history_is_read():
    history = History(RELEASE / "kept", GEMM, pytest.fail)
    assert [version.number for version in history.versions()] == [2, 1]
    for version in history.versions():
        path = history.path(version.number)
        entry = path.with_name("version.json").read_text()
        assert json.loads(msgspec.json.encode(version)) == json.loads(entry)
        assert history.content(version) == path.read_bytes()
    assert not history.has_unkept_edit()


def test_its_versions_can_be_compared():
    history = History(RELEASE / "kept", GEMM, pytest.fail)
    comparison = compare(named_side("1", history), named_side("2", history), GEMM)
    assert comparison.tally == "+3 -0"
    assert "The old file failed unlabelled on NVIDIA: 128×4096×7168: mismatch" in comparison.remarks


def test_every_trial_of_its_tuning_log_is_read(folder):
    path = Path("kept/tuning.log")
    configs = [config_of(trial.settings, OwnKeys()) for trial in Log(path).trials()]
    assert len(configs) == path.read_text().count(" trial ")
    assert None not in configs


@pytest.mark.parametrize("kept", [" ", " final "], ids=["the log", "what a sweep prints"])
def test_its_tuning_log_is_applied_to_other_templates_only_by_force(folder, kept):
    lines = Path("kept/tuning.log").read_text().splitlines(keepends=True)
    Path("log").write_text("".join(line for line in lines if kept in line))
    finals = read_finals(Path("log"))
    with pytest.raises(InputError, match="other templates"):
        apply(finals, check_templates=True)
    assert apply(finals, check_templates=False) == ["Wrote 2 rows to configs/gemm.yaml."]
    table = load_table(GEMM, Sources(), {})
    assert [table.row_for(GEMM.board.shape(f.shapes[0])).config.stages for f in finals] == [3, 3]
