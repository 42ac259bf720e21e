import random
from datetime import date
from importlib.metadata import version
from pathlib import Path

import kernelguard
import pytest

from fp4sub.boards import find_board
from fp4sub.checks.rules import KERNELGUARD_VERSION, check_rules, deadline_notice
from tests.history.samples import SUBMISSION

GEMM = find_board("gemm").target("B200")
HEADER, IMPORT, BODY = SUBMISSION.partition("import torch\n")
REPLAYS_ITS_OUTPUT = f"""{HEADER}
_cache = {{}}

def custom_kernel(data):
    key = data[0].data_ptr()
    if key not in _cache:
        _cache[key] = data[0] @ data[1]
    return _cache[key]
"""


def errors(text, target=GEMM, name="submission.py"):
    steps = check_rules(text if isinstance(text, bytes) else text.encode(), target, Path(name))
    found = [finding for step in steps for finding in step.findings if finding.is_error]
    assert bool(found) == any(step.status == "failed" for step in steps)
    return found


def test_for_ones_own_gpu_the_servers_rules_are_notices():
    text = REPLAYS_ITS_OUTPUT.replace("NVIDIA", "H100") + "# stream\n" * 3
    assert {finding.rule for finding in errors(text)} == {"forbidden word", "kernelguard"}
    steps = check_rules(text.encode(), GEMM.board.target("H100"), Path("submission.py"))
    assert [step.status for step in steps] == ["passed"] * 3
    assert [finding.rule for finding in steps[0].findings].count("forbidden word") == 1


@pytest.mark.parametrize(
    "text",
    [
        SUBMISSION,
        SUBMISSION.replace("\n", " \r\n").rstrip(),
        "# a comment\n" + SUBMISSION.replace("gpu ", "gpus "),
        SUBMISSION.replace("NVIDIA", "H100"),
        IMPORT + BODY,
    ],
)
def test_what_the_server_takes_passes_every_step(text):
    steps = check_rules(text.encode(), GEMM, Path("submission.py"))
    assert [step.status for step in steps] == ["passed"] * 3


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (f"{HEADER}# as in DownSTREAM\n{BODY}", 3, "'stream'"),
        (f'"""Mine."""\n{SUBMISSION}', 2, "will not see the directives on lines 2 and 3"),
        (f"\n{SUBMISSION}", 2, "will not see"),
        (f"\ufeff{SUBMISSION}", 1, "byte-order mark"),
        (SUBMISSION.replace("NVIDIA", "NVIDIA # mine"), 2, "reads as 3 GPUs"),
        (SUBMISSION.replace("NVIDIA", "MI355X"), 2, "runs on NVIDIA"),
        (SUBMISSION.replace("NVIDIA", "nvidia"), 2, "case-sensitive"),
        (SUBMISSION.replace("NVIDIA", ""), 2, "no value"),
        (SUBMISSION.replace("gpu ", "gpuu "), 2, "Did you mean gpu"),
        (SUBMISSION.replace("nvfp4_gemm", "gemm"), 1, "unknown leaderboard"),
        (SUBMISSION.replace("nvfp4_gemm", "../up"), 1, "no leaderboard's name"),
        (SUBMISSION.replace("nvfp4_gemm", "sort_v2").replace("NVIDIA", "a100"), 2, "mean A100"),
        (f"{HEADER}#!POPCORN gpus NVIDIA\n{BODY}", 3, "already given on line 2"),
        (SUBMISSION + "x = (\n", 9, "syntax error"),
        (SUBMISSION + "return\n", 9, "syntax error"),
        (SUBMISSION.replace("custom_kernel", "kernel"), None, "custom_kernel"),
        (SUBMISSION.encode() + b"# \xe9\n", 9, "not UTF-8"),
        ("", None, "empty"),
        pytest.param(SUBMISSION.ljust(1_000_001), None, "1,000,000 bytes", id="too large"),
    ],
)
def test_each_refusal_is_one_finding_with_its_line(text, line, words):
    (finding,) = errors(text)
    assert finding.line == line
    assert words in finding.message


def test_the_size_of_a_job_counts_only_on_the_runners_that_limit_it():
    noise = f"# {random.Random(0).randbytes(40_000).hex()}\n"
    grouped = find_board("grouped-gemm")
    for runner, rules in ("NVIDIA", ["job size"]), ("B200", []):
        text = SUBMISSION.replace("gemm", "group_gemm").replace("NVIDIA", runner) + noise
        assert [finding.rule for finding in errors(text, grouped.target(runner))] == rules


def test_a_name_that_the_profanity_filter_dislikes():
    assert [finding.rule for finding in errors(SUBMISSION, name="submission_455.py")] == [
        "file name"
    ]
    assert not errors(SUBMISSION, name="submission_454.py")


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        (SUBMISSION, False),
        (REPLAYS_ITS_OUTPUT, True),
        (f"{REPLAYS_ITS_OUTPUT}X = '{'5f' * 200}'", True),
    ],
)
def test_the_verdict_is_kernelguards_own(text, refused):
    assert version("kernelguard") == KERNELGUARD_VERSION
    assert kernelguard.analyze_code(text)["should_filter"] == refused
    assert {finding.rule for finding in errors(text)} == ({"kernelguard"} if refused else set())


def test_kernelguards_verdict_is_remembered_for_the_same_code_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    refusal = errors(REPLAYS_ITS_OUTPUT)
    monkeypatch.setattr(kernelguard, "CODE_DETECTORS", [])
    assert errors(REPLAYS_ITS_OUTPUT.replace("NVIDIA", "H100")) == refusal != []
    assert errors(f"{REPLAYS_ITS_OUTPUT}# edited") == []


def test_kernelguard_is_not_run_on_a_syntax_error_that_it_would_pass():
    assert check_rules(f"{REPLAYS_ITS_OUTPUT}(".encode(), GEMM)[2].status == "not run"


def test_only_a_passed_deadline_of_a_listed_runner_is_mentioned():
    assert deadline_notice(GEMM, date(2025, 12, 21)) is None
    assert "closed on 2025-12-21" in deadline_notice(GEMM, date(2025, 12, 22))
    assert deadline_notice(GEMM.board.target("H100"), date(2026, 1, 1)) is None


@pytest.mark.parametrize(
    ("old", "new", "line"), [("nvfp4_gemm", "nvfp4_gemv", 1), ("NVIDIA", "H100", 2)]
)
def test_a_render_must_name_its_own_board_and_runner(old, new, line):
    text = SUBMISSION.replace(old, new)
    assert not errors(text)
    (finding,) = (each for each in check_rules(text.encode(), GEMM)[0].findings if each.is_error)
    assert finding.line == line and f"Make the template write {old}" in finding.message


@pytest.mark.parametrize(
    ("statement", "lines"),
    [
        ("import tiles", [9]),
        ("from tiles import TILE", [9]),
        ("from . import tiles", [9]),
        ("import triton, utils", []),
        ("try:\n  import tiles\nexcept ImportError:\n  pass", []),
        ("if __name__ == '__main__':\n  import tiles", []),
    ],
)
def test_a_module_beside_the_file_will_not_be_on_the_runner(tmp_path, statement, lines):
    for module in "tiles", "triton", "utils":
        (tmp_path / f"{module}.py").touch()
    found = errors(f"{SUBMISSION}{statement}\n", name=tmp_path / "submission.py")
    assert [finding.line for finding in found] == lines
