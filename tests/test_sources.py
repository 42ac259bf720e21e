import subprocess
from pathlib import Path

import pytest

from fp4sub.boards import find_board
from fp4sub.cli.init import init
from fp4sub.errors import InputError
from fp4sub.history.revision import Revision
from fp4sub.sources import Sources, as_text
from fp4sub.tables import load_table

BOARD = find_board("dual-gemm")
TABLE = "version: 1\nH100:\n  shapes: [{note: mine, block_n: 64}]\n"


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("configs").mkdir()
    return lambda name: Path("configs", name).write_text(TABLE)


def notes(sources):
    return [row.note for row in load_table(BOARD.target("H100"), sources, {}).rows]


@pytest.mark.parametrize(
    "name",
    [
        "dual-gemm.yml",
        "Dual-GEMM.YAML",
        "dual_gemm.yaml",
        "nvfp4_dual_gemm.yml",
        "dual-gemm.yaml.txt",
    ],
)
def test_a_table_is_read_however_its_name_is_spelt_and_init_does_not_shadow_it(save, name):
    save(name)
    init()
    assert notes(Sources()) == ["mine"]
    assert Path("configs/gemm.yaml").exists()


def test_two_tables_of_one_board_are_an_error(save):
    save("dual-gemm.yaml")
    save("dual-gemm.yml")
    with pytest.raises(InputError, match=r"dual-gemm\.yaml and configs/dual-gemm\.yml"):
        notes(Sources())


@pytest.mark.parametrize("name", ["dualgemm.yaml", "dual-gemm", "dual-gemm (1).yaml"])
def test_a_name_that_only_comes_close_gets_a_notice(save, name):
    for each in name, "gemm.yaml", "README.md":
        save(each)
    sources = Sources()
    assert sources.table(BOARD) == "configs/dual-gemm.yaml"
    (notice,) = sources.notices
    assert f"configs/{name} is not read" in notice


def test_a_revision_finds_the_table_under_the_name_that_it_had(save):
    save("dual_gemm.yml")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in "init", "add configs", "commit --no-gpg-sign -m first":
        subprocess.run([*git, *command.split()], check=True, capture_output=True)
    Path("configs/dual_gemm.yml").unlink()
    assert notes(Revision("HEAD", "HEAD")) == ["mine"]


def test_text_from_powershell_is_refused_with_the_cause():
    with pytest.raises(InputError, match=r"results\.txt is not UTF-8.*UTF-16"):
        as_text("⏱ 1 µs".encode("utf-16"), "results.txt")
