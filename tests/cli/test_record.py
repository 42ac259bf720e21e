import json
from pathlib import Path

import pytest

from tests.history.samples import HARNESS_LINES, ROWS, SUBMISSION, summary


@pytest.fixture
def sent(folder):
    (folder / "sent.py").write_text(SUBMISSION)
    return "sent.py"


@pytest.mark.parametrize("way", ["file", "stdin", "text", "docstring"])
def test_results_come_from_a_file_stdin_the_argument_or_the_docstring(fp4sub, sent, way):
    Path("results.txt").write_bytes(ROWS.replace("\n", "\r\n").encode("utf-8-sig"))
    Path(sent).write_text(SUBMISSION.replace("import", f'"""\n{ROWS}"""\nimport'))
    given = {"file": "results.txt", "stdin": "-", "text": ROWS}
    arguments = ["--results", given[way]] if way in given else []
    if arguments:
        Path(sent).write_text(SUBMISSION)
    report = json.loads(fp4sub("record", sent, *arguments, "--json", stdin=ROWS).stdout)
    assert report["results"][0]["geomean"] == pytest.approx(12e-6)
    assert Path(report["path"]).read_bytes() == Path(sent).read_bytes()


def test_a_file_without_directives_needs_a_board(fp4sub):
    Path("bare.py").write_text("x = 1\n")
    assert "--board" in fp4sub("record", "bare.py", status=2).stderr
    assert "without results" in fp4sub("record", "bare.py", "--board", "gemv").stdout


def test_results_of_another_board_or_of_nothing_keep_nothing(fp4sub, sent):
    other = summary(("leaderboard", False, True, 1e-5)).replace("nvfp4_gemm", "nvfp4_gemv")
    assert "is from nvfp4_gemv" in fp4sub("record", sent, "--results", other, status=2).stderr
    assert "no results" in fp4sub("record", sent, "--results", sent, status=2).stderr
    assert not Path("out").exists()


def test_log_marks_the_best_of_each_mode_and_never_a_failure(fp4sub, sent):
    reports = (
        f"## Benchmarks:\n{ROWS}",
        f"## Benchmarks:\n{ROWS.replace('24.0', '3.0')}",
        f"## Ranked Benchmark:\n{ROWS}",
        HARNESS_LINES,
    )
    for number, report in enumerate(reports):
        Path(sent).write_text(f"{SUBMISSION}# {number}\n")
        fp4sub("record", sent, "--results", report)
    lines = [line.strip() for line in fp4sub("log", "gemm").stdout.splitlines()]
    assert [line for line in lines if "geomean" in line or "failed" in line] == [
        "benchmark on NVIDIA: geomean 12.000 µs",
        "benchmark on NVIDIA: geomean 6.000 µs  best",
        "ranked on NVIDIA: geomean 12.000 µs  best",
        "unlabelled on NVIDIA: failed: 128×4096×7168: mismatch; the harness's check failed",
    ]
    newest = json.loads(fp4sub("log", "gemm", "--last", 2, "--json").stdout)
    assert [(e["version"], e["results"][0]["best"]) for e in newest] == [(3, True), (4, False)]
    listed = json.loads(fp4sub("list", "--json").stdout)
    assert [(row["board"], row["version"]) for row in listed if row["version"]] == [("gemm", 4)]


def test_log_goes_on_past_a_damaged_version(fp4sub, sent):
    fp4sub("record", sent)
    fp4sub("render", "gemm")
    Path("out/nvfp4_gemm/NVIDIA/history/0002/version.json").write_text("{")
    done = fp4sub("log", "gemm")
    assert "recorded: sent.py" in done.stdout
    assert "0002/version.json is damaged" in done.stderr


def test_log_shows_results_beside_a_damaged_file_and_a_bad_shape(fp4sub, sent):
    fp4sub("record", sent, "--results", ROWS)
    folder = Path("out/nvfp4_gemm/NVIDIA/history/0001")
    (folder / "submission.py").write_text("other")
    entry = (folder / "version.json").read_text()
    (folder / "version.json").write_text(entry.replace("k: 2048", "k: some"))
    done = fp4sub("log", "gemm")
    assert "geomean 12.000 µs, without 1 of the 3 ranked shapes\n" in done.stdout
    assert "k: some: 6" in done.stdout
    assert "0001/submission.py is damaged" in done.stderr


def test_the_upload_tools_listing_serves_as_file_or_as_results(fp4sub, sent):
    header = (
        "Submission #7\nLeaderboard:    nvfp4_gemm (id: 1)\nFile:           failsafe.py\n"
        "Status:         done\n\nRuns:\n  - test on NVIDIA: passed (score: -) [secret]\n"
        "  - leaderboard on NVIDIA: passed (score: 0.0000125)\n"
    )
    Path("shown").write_text(f"{header}\nCode:\n{'-' * 60}\n{SUBMISSION}# failed once\n\n")
    for arguments in ["shown"], [sent, "--results", "shown"]:
        assert "ranked on NVIDIA: geomean 12.500 µs" in fp4sub("record", *arguments).stdout
    Path("shown").write_text(header.replace("done", "pending"))
    assert "still running" in fp4sub("record", sent, "--results", "shown", status=2).stderr


def test_a_file_or_results_in_utf_16_are_refused_by_name(fp4sub, sent):
    Path("wide.py").write_text(SUBMISSION, encoding="utf-16")
    for arguments in ["wide.py"], [sent, "--results", "wide.py"]:
        assert "UTF-16" in fp4sub("record", *arguments, status=2).stderr


def test_no_command_that_only_reads_a_submission_runs_it(fp4sub, sent):
    Path(sent).write_text(f'{SUBMISSION}"""\n{ROWS}"""\nopen("ran", "w")\n')
    for command in ["record", sent], ["diff", "gemm"], ["diff", sent, sent], ["check", sent]:
        assert sent in fp4sub(*command).stdout + fp4sub("log", "gemm").stdout
    assert not Path("ran").exists()
