import json
from pathlib import Path

from tests.history.samples import SUBMISSION

WITHOUT_NVCC = """
import shutil, sysconfig
shutil.which = lambda *_, **__: None
sysconfig.get_path = lambda *_: "absent"
"""


def test_anyones_file_passes_or_fails_with_its_line(fp4sub):
    Path("mine.py").write_text(SUBMISSION)
    done = fp4sub("check", "mine.py")
    assert done.stdout.endswith("Passed every step that ran. Not run: compilation.\n")
    assert done.stderr == "notice: gemm closed on 2025-12-21; the server takes no more files.\n"
    Path("mine.py").write_text(f"{SUBMISSION}# upstream\n")
    assert "error: mine.py:9: the server refuses" in fp4sub("check", "mine.py", status=1).stdout


def test_source_that_is_left_uncompiled_for_want_of_a_board_is_no_pass(fp4sub):
    Path("mine.py").write_text("def custom_kernel(data): pass\n")
    fp4sub("check", "mine.py")
    Path("mine.py").write_text("def custom_kernel(data): load_inline('x', '', 'int x;')\n")
    shown = " ".join(fp4sub("check", "mine.py", status=2).stdout.split())
    assert "Pass --board" in shown and shown.endswith("Could not finish. Not run: compilation.")


def test_a_template_for_another_board_is_neither_passed_nor_written(fp4sub):
    template = Path("templates/boards/gemv.py.j2")
    template.parent.mkdir(parents=True)
    template.write_text(SUBMISSION)
    assert "names nvfp4_gemm" in " ".join(fp4sub("check", "gemv", status=1).stdout.split())
    assert "names nvfp4_gemm" in fp4sub("render", "gemv", status=1).stderr
    assert not list(Path().rglob("submission.py"))


def test_a_gpu_that_the_files_board_lacks_is_refused(fp4sub):
    Path("mine.py").write_text(SUBMISSION)
    for command in "check", "record", "test":
        error = fp4sub(command, "mine.py", "--gpu", "MI355X", status=2).stderr
        assert "gemm does not run on MI355X" in error


def test_a_program_named_after_a_board_does_not_hide_the_board(fp4sub):
    Path("gemm").write_bytes(b"\x7fELF")
    assert fp4sub("check", "gemm", "--no-compile").stdout.startswith("gemm on NVIDIA\n")
    assert "must end in .py" in fp4sub("check", "./gemm", status=1).stdout


def test_a_board_reports_its_resources_and_is_built_once(fp4sub, terminal):
    Path("configs").mkdir(exist_ok=True)
    Path("configs/gemm.yaml").write_text("version: 1\nB200:\n  shapes: [{stages: 4}]\n")
    (report,) = json.loads(fp4sub("check", "gemm", "--json").stdout)
    assert [step["status"] for step in report["steps"]] == ["passed"] * 4
    ((kernel,),) = (build["kernels"] for build in report["builds"])
    assert kernel["registers"] > 16
    assert kernel["launch_shared_bytes"] > 48 * 1024
    assert any(opcode.startswith("UTC") for opcode in kernel["tensor_instructions"])

    shown = terminal("check", "gemm", plain=True)
    assert "when last built; the runner allows 120 s" in " ".join(shown.split())
    assert max(len(line) for line in shown.splitlines() if "notice:" not in line) <= 60


def test_an_error_in_a_template_names_the_template_and_its_line(fp4sub):
    fp4sub("init")
    rendered = fp4sub("render", "gemm", "--stdout").stdout
    headers = sorted(Path("templates").rglob("*.cuh"))
    template = next(path for path in headers if path.read_text()[-200:] in rendered)
    lines = template.read_text().splitlines()
    template.write_text("\n".join([*lines, "#error not finished"]))
    found = fp4sub("check", "gemm", status=1).stdout
    assert f"(from {template}:{len(lines) + 1}): " in found
    assert "not finished" in found


def test_only_a_command_that_builds_needs_the_cache(fp4sub):
    Path("cache").touch()
    unusable = {"XDG_CACHE_HOME": str(Path("cache").resolve())}
    assert fp4sub("check", "gemm", "--no-compile", env=unusable).stdout
    assert "Set XDG_CACHE_HOME" in fp4sub("explain", "gemm", env=unusable, status=2).stderr


def test_without_a_compiler_it_exits_3_and_names_the_install_command(fp4sub):
    done = fp4sub("check", "gemm", prelude=WITHOUT_NVCC, status=3)
    assert "compilation   not run" in done.stdout
    assert "pip install" in done.stdout
    assert "Not run: compilation" in fp4sub("check", "--all", "--no-compile").stdout
