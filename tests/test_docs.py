"""The manual's examples work as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fp4sub.boards import find_board
from fp4sub.kernels import KERNELS
from fp4sub.sources import Sources
from fp4sub.tables import load_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```\w+\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def fp4sub(*arguments):
    return [sys.executable, "-m", "fp4sub", *arguments]


def test_the_readmes_first_command_writes_the_file_that_it_names(tmp_path):
    command, _, path = blocks("README.md")[0].splitlines()[0].partition("# writes ")
    script, *arguments = shlex.split(command)
    assert os.access(ROOT / script, os.X_OK)
    run(fp4sub(*arguments), tmp_path)
    assert (tmp_path / path).is_file()


def test_the_readmes_examples_run_in_order(tmp_path):
    examples = [shlex.split(line, comments=True) for line in blocks("README.md")[1].splitlines()]
    printed = {command: run(fp4sub(command, *rest), tmp_path) for _, command, *rest in examples}
    assert "the sources now with stages=4" in printed["diff"]
    assert "2 of 2 passed" in printed["test"]


def test_a_board_added_as_the_page_says_renders_and_passes(tmp_path):
    for folder in "fp4sub", "configs", "templates":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for block in blocks("docs/adding-a-board.md"):
        heading, _, text = block.partition("\n")
        (tmp_path / heading.split()[1]).write_text(text)

    assert "nvfp4_linear/H100" in run(fp4sub("render", "linear", "--gpu", "H100"), tmp_path)
    assert "64×1024×2048" in run(fp4sub("explain", "linear"), tmp_path)
    sweep = run(fp4sub("render", "linear", "--sweep"), tmp_path).strip()
    assert "Tune linear on" in run([sys.executable, sweep, "--help"], tmp_path)
    assert "4 of 4 passed" in run(fp4sub("test", "linear"), tmp_path)


def test_the_example_table_loads(tmp_path):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/gemm.yaml").write_text(blocks("docs/tables.md")[0])
    assert len(load_table(find_board("gemm").target("B200"), Sources(tmp_path), {}).rows) == 3


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_key_is_documented(kernel):
    page = (
        ROOT / "docs" / ("mi355x.md" if kernel in ("triton", "hip") else "tables.md")
    ).read_text()
    assert [key for key in KERNELS[kernel].choices if f"`{key}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (name or page.name)).read_text()
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
        ]
