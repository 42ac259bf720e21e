"""A user's own copies of the templates."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from fp4sub.sources import COPIES, PACKAGED, digest

LAYOUT = "templates/kernels/sm100/layout.cuh"
# One of the first release's templates, as its `init` copied it.
RETIRED = Path("templates/cuda/sm100/operands.cuh")
RETIRED_TEXT = """\
// The tensor cores take both operands as the board gives them.

template <class K>
using Tokens = BoardTokens<K>;
"""
RENDER = "render", "gemm", "--stdout"


def write(path, text, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, **options)


def line_of(text, name):
    return next(n for n, line in enumerate(Path(name).read_text().split("\n"), 1) if text in line)


def copy_as_if_older(name):
    """As `init` would have left it, if the packaged file had been different then."""
    write(name, text := "// older\n" + (PACKAGED / name).read_text())
    write(COPIES, json.dumps({name: digest(text)}))


def test_only_the_files_that_differ_are_named(fp4sub, edit):
    fp4sub("init")
    assert fp4sub("render", "gemv", "--stdout").stderr == ""
    edit("// Warps,", "// My warps,", LAYOUT)
    assert fp4sub(*RENDER).stderr == f"Using this folder's configs/gemm.yaml and {LAYOUT}.\n"


def test_an_unedited_copy_gives_way_to_a_newer_template_until_init_replaces_it(fp4sub):
    copy_as_if_older(LAYOUT)
    done = fp4sub(*RENDER)
    assert "// older" not in done.stdout and "`fp4sub init` brings them up to date" in done.stderr
    fp4sub("init")
    assert Path(LAYOUT).read_text() == (PACKAGED / LAYOUT).read_text()
    assert "notice" not in fp4sub(*RENDER).stderr


def test_an_edited_copy_is_kept_and_told_of_a_newer_template(fp4sub, edit):
    copy_as_if_older(LAYOUT)
    edit("// older", "// mine", LAYOUT)
    fp4sub("init")
    done = fp4sub(*RENDER)
    assert "// mine" in done.stdout and "has changed since you copied" in done.stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_first_releases_unedited_templates_are_passed_over_and_init_removes_them(
    fp4sub, newline
):
    before = fp4sub(*RENDER).stdout
    write(RETIRED, RETIRED_TEXT, newline=newline)
    done = fp4sub(*RENDER)
    assert done.stdout == before and "earlier release" in done.stderr
    fp4sub("init")
    assert not RETIRED.exists()


def test_its_edited_ones_are_refused_with_the_upgrade_step_and_never_removed(fp4sub):
    write(RETIRED, RETIRED_TEXT + "// mine\n")
    fp4sub("init")
    error = fp4sub(*RENDER, status=2).stderr
    assert str(RETIRED) in error and "run `fp4sub init`" in error
    assert RETIRED.read_text().endswith("// mine\n")


def test_a_record_cannot_make_init_remove_anything_but_a_template(fp4sub):
    write("notes.txt", "mine")
    write(
        COPIES, json.dumps(dict.fromkeys(["notes.txt", "templates/../notes.txt"], digest("mine")))
    )
    fp4sub("init")
    assert Path("notes.txt").exists()


def test_a_template_that_uses_a_retired_one_gets_the_upgrade_step(fp4sub):
    write("templates/nvfp4.py.j2", '{% include "cuda/library.py.j2" %}')
    assert "from an earlier release? Move" in fp4sub(*RENDER, status=2).stderr


def test_a_revision_with_retired_templates_is_refused(fp4sub):
    write(RETIRED, RETIRED_TEXT)
    for command in "init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm old":
        subprocess.run(["git", *command.split()], check=True)
    fp4sub("init")
    error = fp4sub("diff", "gemm", "--against", "HEAD", status=2).stderr
    assert "earlier release's templates" in error and "render the file with that release" in error


def test_a_users_header_is_inlined_and_its_mistakes_are_placed_in_it(fp4sub, edit):
    fp4sub("init")
    edit('#include "tiling.cuh"', '#include "mine.cuh"\n#include "tiling.cuh"', LAYOUT)
    write(mine := "templates/kernels/sm100/mine.cuh", "#pragma once\n\nint mine = misspelt;\n")
    assert "int mine = misspelt;" in fp4sub(*RENDER).stdout
    assert f"(from {mine}:3)" in fp4sub("check", "gemm", status=1).stdout
    assert f"{mine}:3: " in fp4sub("test", "gemm", "--shape=m: 8; n: 8; k: 256", status=1).stderr


def test_a_fault_in_the_emulator_names_the_template_and_line(fp4sub, edit):
    fp4sub("init")
    edit("token < tokens_left_ && ", "", name := "templates/kernels/gemm/fragment_writer.cuh")
    done = fp4sub("test", "gemm", "--shape=m: 3; n: 8; k: 256", "--json", status=1)
    first, *_ = json.loads(done.stdout)["tests"]
    line = line_of("(destination_) = held_", name)
    assert f"{name}:{line}: " in first["failure"] and "submission.py" not in first["failure"]
    assert [name, line] in [[each["file"], each["number"]] for each in first["fault"]["source"]]


def test_reports_take_shared_memory_from_the_build(fp4sub, edit):
    def sizes():
        (report,) = json.loads(fp4sub("check", "gemm", "--json").stdout)
        checked = {kernel["launch_shared_bytes"] for kernel in report["builds"][0]["kernels"]}
        explained = set(
            re.findall(r'"shared_bytes": (\d+)', fp4sub("explain", "gemm", "--json").stdout)
        )
        assert checked == set(map(int, explained))
        return checked

    fp4sub("init")
    before = sizes()
    edit("  uint32_t tensor_memory;", "  uint32_t tensor_memory;\n  char more[8192];", LAYOUT)
    assert sizes() == {size + 8192 for size in before}
