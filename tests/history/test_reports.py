import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fp4sub.boards import find_board
from fp4sub.errors import InputError
from fp4sub.history.reports import docstrings, read_results, split_shown
from tests.history.samples import HARNESS_LINES, REPORT, ROWS, SHAPES, summary

TARGET = find_board("gemm").target("B200")
MEANS = [24e-6, 12e-6, 6e-6]
SCORE = "Geomean score (public) on NVIDIA: 0.0000120000000000000012 s\n"
RATE_LIMIT = "Application error: Server returned status 429: Rate limit exceeded: 6/6 an hour.\n"


def read(text, mode=None):
    return read_results(text, "results", TARGET, mode)


def read_docstrings(content):
    return read_results(docstrings(content), "file", TARGET, is_docstring=True)


def test_rows_in_any_unit_and_without_an_error():
    (result,) = read(ROWS)
    assert [time.mean for time in result.times] == MEANS
    assert [time.error for time in result.times] == [5e-8, None, 8e-9]
    assert result.times[1].worst == 1.2e-3
    assert result.geomean == pytest.approx(12e-6)


@pytest.mark.parametrize(
    "saved",
    [
        ROWS.replace("\n", "  \r\n"),
        ROWS.rstrip(),
        ROWS.replace("µs", "us").replace("±", "+-"),
        ROWS.replace("µ", "\N{GREEK SMALL LETTER MU}").replace("⏱", "⏱\ufe0f"),
        ROWS.replace("k: 16384; l: 1; m: 128", "m: 128; k: 16384"),
        ROWS.replace("\n ⏱", " ⏱"),
        f"```\n{ROWS}```",
    ],
)
def test_rows_as_people_save_them(saved):
    assert read(saved) == read(ROWS)


def test_a_failed_shape_is_named_and_there_is_no_geomean():
    first, _, last = ROWS.split("\n\n")
    (result,) = read(f"## Benchmarks:\n{first}\n❌ {SHAPES[1]} failed testing:\n\nNaN\n{last}")
    assert (result.mode, result.failures) == ("benchmark", ("128×4096×7168: NaN",))
    assert (len(result.times), result.geomean) == (2, None)


def test_benchmark_and_ranked_rows_stay_apart():
    text = f"## Benchmarks:\n{ROWS}## Ranked Benchmark:\n{ROWS.replace('24.0', '81.0')}"
    geomeans = {result.mode: result.geomean for result in read(text)}
    assert geomeans == pytest.approx({"benchmark": 12e-6, "ranked": 18e-6})


@pytest.mark.parametrize("score", ["0.0000125", 1.25e-5])
def test_a_ranked_score_is_the_public_one(score):
    runs = ("test", False, True, None), ("leaderboard", False, True, score)
    text = summary(*runs, ("leaderboard", True, True, 9e-6))
    (result,) = read(f"Geomean score (public) on NVIDIA: 0.0000125 s\n\n{text}")
    assert (result.mode, result.geomean, result.times) == ("ranked", 1.25e-5, ())


def test_a_secret_failure_voids_the_public_score():
    (result,) = read(summary(("leaderboard", False, True, 1e-5), ("test", True, False, None)))
    assert (result.failures, result.geomean) == (("the secret test run failed",), None)


def test_rows_are_ranked_only_if_they_give_the_score():
    def modes(score):
        return [r.mode for r in read(ROWS + summary(("leaderboard", False, True, score)))]

    assert (modes(12e-6), modes(15e-6)) == (["ranked"], ["unlabelled", "ranked"])


def test_harness_lines_that_fail_keep_their_times():
    (result,) = read(HARNESS_LINES)
    assert [time.mean for time in result.times] == [24.0625e-6]
    assert (result.failures[0], result.geomean) == ("128×4096×7168: mismatch", None)


def test_harness_lines_that_stop_short_are_no_score():
    (result,) = read(HARNESS_LINES.partition("benchmark.1")[0])
    assert result.failures == ("only 1 of 3 benchmarks have a result",)


def test_tests_alone_pass_or_fail_without_a_time():
    (passed,), (failed,) = read(f"✅ {SHAPES[0]}"), read(f"✅ {SHAPES[0]}\n❌ {SHAPES[2]}")
    assert (passed.mode, passed.failures, passed.geomean) == ("test", (), None)
    assert failed.failures == ("128×7168×2048",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS.replace("12.0 µs", "12,0 µs"), "results:6: cannot read this time"),
        (ROWS + ROWS.replace("24.0", "25.0"), "already has another time"),
        (ROWS.replace("k: 2048", "k: 100"), "results:10: gemm does not take"),
        (summary(("test", False, True, None))[:-5], "cannot read this JSON"),
        (ROWS.replace("⏱ 12.0", "12.0"), "results:5: this shape has no ⏱"),
        (ROWS.replace(SHAPES[1], ""), "results:6: this time has no whole shape"),
        (ROWS.replace("n: 4096", "n: 40\n96"), "results:7: this time has no whole shape"),
        (ROWS.encode().decode("cp437"), "results:1: this shape has no ⏱.*UTF-8"),
        (f"{ROWS}\n✗ the last one", "results:13: '✗' may tell of"),
        (f"{ROWS}\n3.0 ± 0.1 µs", "results:13: '± 0.1 µs' may tell of"),
        (f"{ROWS}check: skipped", "results:12: check must be pass or fail"),
        (HARNESS_LINES.replace("status: fail", "status: lost"), "results:7: status must be"),
        (SCORE + summary(("leaderboard", False, True, 2e-5)), "already has another score"),
        ("Submission 7 accepted.\nSubmission 7 status: pending (5s)", "still running"),
        (f"{ROWS}Timed out waiting for submission 7 after 60 seconds", "still running"),
        (RATE_LIMIT, "results:1: the service refused this.*Rate limit exceeded: 6/6"),
        ("Server returned status 400 Bad Request: deadline has passed", "refused.*deadline"),
        (json.dumps({"submission_id": 1, "done": False, "runs": []}), "still running"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(st.sampled_from([ROWS, HARNESS_LINES, summary(("leaderboard", False, True, 1))]), st.data())
def test_a_mangled_report_is_read_or_refused(text, data):
    start = data.draw(st.integers(0, len(text)))
    text = text[:start] + data.draw(st.text("0.-e:;\n⏱❌{", max_size=3)) + text[start + 3 :]
    try:
        results = read(text)
    except InputError as error:
        assert str(error).startswith("results:")
    else:
        assert all(r.geomean is None or (r.geomean > 0 and not r.failures) for r in results)


def test_a_programs_own_output_is_no_result():
    (result,) = read(REPORT)
    assert (result.mode, result.geomean) == ("ranked", pytest.approx(12e-6))


def test_progress_and_a_rate_limit_before_a_score_are_passed_over():
    (result,) = read(f"{RATE_LIMIT}Submission 7 accepted.\nSubmission 7 status: done (5s)\n{SCORE}")
    assert result.geomean == pytest.approx(12e-6)


@pytest.mark.parametrize(
    ("text", "failure"),
    [
        (
            "Application error: Submission 7 timed_out: too slow",
            "the submission timed out: too slow",
        ),
        ("Submission 7 status: failed (9s)\nSubmission 7 failed: no", "the submission failed: no"),
        ("Submission 7 status: hacked (9s)", "the submission was flagged as a hack"),
        (f"{SHAPES[0]}\n ⏱ \N{EN DASH}", "128×7168×16384 has no time"),
        (
            "**B200 on Modal (secret) ✅ success**\n> ❌ Tests missing",
            "in the secret run, Tests missing",
        ),
        ("❗ Could not find any benchmarks", "Could not find any benchmarks"),
        ("test.0.status: fail\ntest.0.status: pass", "test 0: failed"),
        ("  - test on B200: failed (score: -) [secret]", "the secret test run failed"),
    ],
)
def test_each_of_the_services_failures_is_a_failed_result(text, failure):
    (result,) = read(text)
    assert result.failures == (failure,)


def test_rows_in_a_docstring_are_read_without_running_the_file():
    content = f'#!POPCORN gpu NVIDIA\n"""\n{ROWS}"""\nraise SystemExit\n'.encode()
    assert read_docstrings(content) == read(ROWS)


def test_an_authors_own_ticks_and_crosses_are_no_results():
    def failures(note):
        (result,) = read_docstrings(f'"""\n{note}\n{ROWS}"""'.encode())
        return result.failures

    assert failures("✅ Pairs of CTAs\n❌ Multicast failed to help") == ()
    assert failures("❌ Leaderboard run failed") == ("Leaderboard run failed",)
    assert failures(f"❌ {SHAPES[2]}") == ("128×7168×2048",)


def test_the_upload_tools_listing_gives_back_the_source():
    header, source = split_shown(b"Submission #7\nCode:\n" + b"-" * 60 + b"\nx = 1\n\n")
    assert (header, source) == ("Submission #7\n", b"x = 1\n")
