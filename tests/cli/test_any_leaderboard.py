"""check, record, log and diff on a leaderboard that fp4sub has never heard of."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fp4sub.boards import Destination, any_board
from fp4sub.boards.gpus import RUNNERS
from fp4sub.errors import InputError
from fp4sub.history.reports import read_results

SUMS = Destination(any_board("row_sums"), "A100")
SUBMISSION = '''\
#!POPCORN leaderboard row_sums
#!POPCORN gpu {gpu}
from torch.utils.cpp_extension import load_inline

SOURCE = """{source}"""
load_inline("sums", "", SOURCE, no_implicit_headers=True, is_python_module=False)

def custom_kernel(data):
    return data
'''
KERNEL = "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }"
HIP = "#include <hip/hip_runtime.h>\n"
WIDE, TALL = (
    "width: 4096; rows: 8; kind: normal; seed: 1",
    "width: 8; rows: 4096; kind: ones; seed: 2",
)

WORDS = st.from_regex(r"[a-d][a-d_\d]{0,9}", fullmatch=True)
VALUES = (
    st.integers(-9, 10**9)
    | WORDS
    | st.booleans()
    | st.sampled_from([0.5, 1e-05])
    | st.lists(st.integers(0, 999), max_size=4)
)
CASES = st.dictionaries(WORDS, VALUES, min_size=2, max_size=6) | st.dictionaries(
    WORDS, st.integers(0, 10**9), min_size=1, max_size=1
)


def spec(case):
    return "; ".join(f"{key}: {value}" for key, value in case.items())


def write(name, source=KERNEL, gpu="A100"):
    Path(name).write_text(SUBMISSION.format(gpu=gpu, source=source))


def rows(*times):
    return "\n".join(f"{case}\n ⏱ {time} ± 0.1 µs\n" for case, time in times)


@given(
    st.lists(CASES, min_size=1, max_size=3, unique_by=lambda case: spec(dict(sorted(case.items()))))
)
def test_any_fields_are_read_whatever_their_order_and_form(cases):
    def times(text):
        (result,) = read_results(text, "results", SUMS)
        return [(time.shape, round(time.mean * 1e6)) for time in result.times]

    numbered = list(enumerate(cases, 1))
    wanted = [(spec(dict(sorted(case.items()))), time) for time, case in numbered]
    printed = rows(*((spec(case), time) for time, case in numbered))
    assert times(printed) == times(printed.replace("\n", " ")) == wanted
    assert times(rows(*((spec(dict(reversed(c.items()))), t) for t, c in numbered))) == wanted
    lines = (f"benchmark.{t}.spec: {spec(c)}\nbenchmark.{t}.mean: {t}000\n" for t, c in numbered)
    assert times("".join(lines)) == wanted


@given(CASES, st.sampled_from(["❌ {}", "❌ {} failed testing:\nwrong", "{}", "✅ status: failed"]))
def test_a_case_that_failed_or_has_no_time_never_passes(case, form):
    try:
        results = read_results(rows((WIDE, 3)) + form.format(spec(case | {"zz": 1})), "text", SUMS)
    except InputError:
        return
    assert all(result.failures for result in results)


@pytest.mark.parametrize("runner", RUNNERS)
def test_check_compiles_for_each_of_the_services_runners(fp4sub, runner):
    gpu = RUNNERS[runner]
    write("submission.py", HIP + KERNEL if gpu.is_amd else KERNEL, runner)
    (report,) = json.loads(fp4sub("check", "submission.py", "--json").stdout)
    assert [step["status"] for step in report["steps"]] == ["passed"] * 4
    assert "does not know the leaderboard row_sums" in report["steps"][0]["findings"][0]["message"]
    (build,) = report["builds"]
    assert build["compiler"].endswith(gpu.arch) and build["kernels"][0]["name"] == "twice"


def test_check_fails_an_instruction_that_the_runner_lacks(fp4sub):
    source = '__global__ void wait() { asm volatile("cp.async.wait_all;"); }'
    write("submission.py", source, "T4")
    assert "requires .target sm_80" in fp4sub("check", "submission.py", status=1).stdout
    fp4sub("check", "submission.py", "--gpu", "L4")


def test_check_imports_a_file_whose_source_is_computed(fp4sub):
    write("submission.py", gpu="L4")
    text = (
        Path("submission.py")
        .read_text()
        .replace('"", SOURCE', '"", str(torch.__name__ and SOURCE)')
    )
    Path("submission.py").write_text(text.replace("from torch", "import torch\nfrom torch"))
    assert "pass --import" in fp4sub("check", "submission.py", status=2).stdout
    assert "twice" in fp4sub("check", "submission.py", "--import").stdout


@pytest.mark.parametrize(("name", "status"), [("forward", 0), ("custom_kernal", 1)])
def test_another_entry_point_is_a_notice_unless_it_looks_like_a_slip(fp4sub, name, status):
    Path("mine.py").write_text(f"#!POPCORN leaderboard loss\n#!POPCORN gpu L4\n{name} = abs\n")
    assert "custom_kernel" in fp4sub("check", "mine.py", status=status).stdout


def test_a_slip_in_a_known_name_gets_a_suggestion(fp4sub):
    Path("slip.py").write_text("#!POPCORN leaderboard nvfp4-gemm\n#!POPCORN gpu NVIDIA\n")
    assert "Did you mean nvfp4_gemm?" in fp4sub("record", "slip.py").stderr


def test_a_leaderboards_name_cannot_lead_out_of_the_folder(fp4sub, folder):
    Path("up.py").write_text("#!POPCORN leaderboard ../../up\n#!POPCORN gpu T4\n")
    assert "no leaderboard's name" in fp4sub("record", "up.py", status=2).stderr
    assert not (folder.parent / "up").exists()


def test_results_are_kept_ranked_and_compared(fp4sub):
    runs = {"first": [(WIDE, 8), (TALL, 18)], "second": [(TALL, 9), (WIDE, 4)], "part": [(WIDE, 1)]}
    for name, times in runs.items():
        write(f"{name}.py", f"{KERNEL} // {name}")
        fp4sub("record", f"{name}.py", "--results", rows(*times), "--mode", "benchmark")
    log = json.loads(fp4sub("log", "row_sums", "--json").stdout)
    assert [version["results"][0]["best"] for version in log] == [False, True, False]
    assert "without 1 of the 2 recorded shapes" in fp4sub("log", "row_sums", "--gpu", "a100").stdout
    assert "Did you mean row_sums?" in fp4sub("log", "row_sum", status=2).stderr

    for arguments in ["first.py", "second.py"], ["second.py", "--against", "1"]:
        compared = fp4sub("diff", *arguments).stdout
        assert "kind: ones; rows: 4096; width: 8" in compared and "-50.0%" in compared
    write("new.py", f"{KERNEL} // new")
    assert "version 3" in fp4sub("diff", "new.py").stdout


def test_running_it_is_refused_for_want_of_a_reference(fp4sub):
    write("submission.py")
    assert "takes a reference" in fp4sub("test", "submission.py", status=2).stderr
