import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.history.samples import ROWS, SUBMISSION

CURRENT = Path("out/nvfp4_gemm/NVIDIA/submission.py")
CHANGE = "128×4096×7168: stages 6 → 5"


@pytest.fixture
def changed(fp4sub, edit):
    """Version 1 is kept, and the table has been edited since."""
    fp4sub("render", "gemm")
    edit("stages: 6", "stages: 5")


def test_with_no_previous_submission_it_says_so(fp4sub):
    assert "no previous submission" in fp4sub("diff", "gemm", "--exit-code").stdout
    assert fp4sub("diff", "gemm", "--unified").stdout == ""


def test_it_shows_the_same_change_before_and_after_render(fp4sub, changed):
    before = fp4sub("diff", "gemm").stdout.splitlines()
    fp4sub("render", "gemm")
    after = fp4sub("diff", "gemm", "--exit-code", status=1).stdout.splitlines()
    assert before[1].startswith("- version 1")
    assert (before[2], after[2]) == ("+ the sources now", "+ the sources now (version 2)")
    assert before[3:] == after[3:]
    assert before[4:7] == ["Table", f"  {CHANGE}", ""]
    assert re.search(r"⋯ [\d,]+ unchanged lines", "\n".join(before))
    assert "\x1b" not in "".join(before)


def test_times_come_between_the_table_and_the_source(fp4sub, changed):
    fp4sub("record", CURRENT, "--results", ROWS, "--mode", "benchmark")
    fp4sub("render", "gemm")
    faster = ROWS.replace("12.0", "9.0").replace("24.0", "24.1")
    fp4sub("record", CURRENT, "--results", faster, "--mode", "benchmark")
    text = fp4sub("diff", "gemm").stdout
    assert text.index(CHANGE) < text.index("Times, benchmark on NVIDIA") < text.index("Source, ")
    assert re.search(r"128×7168×16384 +24 → +24.1 µs +\+0.4% +within noise", text)
    assert re.search(r"geomean +12 → 10.92 µs +-9.0%", text)
    markdown = fp4sub("diff", "gemm", "--markdown").stdout
    assert f"- {CHANGE}\n" in markdown
    assert "| 128×4096×7168 | 12 | 9 | -25.0% |" in markdown


def test_patch_applies_the_unified_form(fp4sub, changed):
    patch = fp4sub("diff", "gemm", "--unified").stdout
    subprocess.run(["patch", "-p1"], input=patch.encode(), cwd="out", check=True)
    assert CURRENT.read_text() == fp4sub("render", "gemm", "--stdout").stdout


def test_against_a_version_a_file_or_a_git_revision(fp4sub, edit):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in "init", "add configs", "commit --no-gpg-sign -m first":
        subprocess.run([*git, *command.split()], check=True, capture_output=True)
    fp4sub("render", "gemm")
    Path("sent.py").write_bytes(CURRENT.read_bytes())
    fp4sub("render", "gemm", "--set", "stages=3")
    edit("stages: 6", "stages: 5")
    for against, name in (
        ("1", "version 1"),
        ("sent.py", "sent.py"),
        ("HEAD", "the sources at HEAD"),
    ):
        (report,) = json.loads(fp4sub("diff", "gemm", "--against", against, "--json").stdout)
        assert report["old"].startswith(name)
        assert [change["settings"] for change in report["table"]] == [{"stages": ["6", "5"]}]
    summary = fp4sub("diff", "--all", "--against", "HEAD", "--markdown").stdout
    assert summary.count(CHANGE) == 1
    summary = fp4sub("diff", "--all", "--against", "1").stdout
    assert CHANGE in summary and "gemv on NVIDIA has no version 1" in summary
    assert "The newest is 2" in fp4sub("diff", "gemm", "--against", "9", status=2).stderr
    assert "no git revision" in fp4sub("diff", "gemm", "--against=--help", status=2).stderr


def test_a_terminal_gets_cuda_in_colour_with_the_changed_words_marked(terminal):
    for name, stages in ("old.py", 6), ("new.py", 12):
        Path(name).write_text(
            f'S = """\n#include <cuda.h>\nconstexpr int n = {stages}; // why\n"""'
        )
    (line,) = (line for line in terminal("diff", "old.py", "new.py").split("\n") if "12" in line)
    styles = {text.strip(): code for code, text in re.findall(r"\x1b\[([\d;]+)m([^\x1b]+)", line)}
    assert [text for text, code in styles.items() if code.startswith("1;")] == ["12"]
    assert len({styles["constexpr"], styles["// why"], styles["n"]}) == 3


def test_files_that_differ_only_in_how_they_were_saved(fp4sub):
    Path("a.py").write_text(SUBMISSION)
    Path("b.py").write_bytes(SUBMISSION.replace("\n", " \r\n").encode("utf-8-sig"))
    assert "Only line endings" in fp4sub("diff", "a.py", "b.py").stdout


def test_markup_in_names_and_source_stays_text(fp4sub, terminal):
    name, line = "[red]*a*|<b>.py", "x = '[/bold] ``` {0} \x1b[2J'"
    Path(name).write_text(SUBMISSION)
    Path("b.py").write_text(f"{SUBMISSION}{line}\n")
    shown = terminal("diff", name, "b.py", plain=True)
    assert name in shown
    assert line.replace("\x1b", "\\x1b") in shown
    markdown = fp4sub("diff", name, "b.py", "--markdown").stdout
    assert r"\[red\]\*a\*\|\<b\>.py" in markdown
    assert "````diff\n" in markdown


def test_a_file_past_the_limit_is_refused(fp4sub):
    Path("a.py").write_text(SUBMISSION)
    assert "limit of 2,000,000 bytes" in fp4sub("diff", "a.py", "/dev/zero", status=2).stderr
