import ast
import re
import shlex
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from fp4sub.cli import COMMANDS, build_app
from tests.history.samples import ROWS, SUBMISSION

MANUAL = Path(__file__).parents[2] / "docs/commands.md"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example_that_parses(name):
    command = typer.main.get_command(build_app()).commands[name]
    program, subcommand, *arguments = shlex.split(command.help.partition("Example: ")[2])
    assert (program, subcommand) == ("fp4sub", name)
    command.make_context(name, arguments)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_every_command_and_option(name):
    sections = re.split(r"^## ", MANUAL.read_text(), flags=re.MULTILINE)
    (own,) = (section for section in sections if section.startswith(f"{name}\n"))
    (common,) = (section for section in sections if section.startswith("Common options"))
    command = typer.main.get_command(build_app()).commands[name]
    options = {flag for each in command.params for flag in each.opts if flag.startswith("--")}
    assert options <= set(re.findall(r"--[\w-]+", own + common))


def test_version(fp4sub):
    assert fp4sub("--version").stdout == f"fp4sub {version('fp4sub')}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("re", ["render", "record"]), ("log du", ["dual-gemm"]), ("check --gpu H", ["H100", "H200"])],
)
def test_the_shell_completes_commands_boards_and_gpus(fp4sub, typed, offered):
    words = {"COMP_WORDS": f"fp4sub {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert fp4sub(env=words | {"_FP4SUB_COMPLETE": "complete_bash"}).stdout.split() == offered


@pytest.mark.parametrize(
    ("typed", "suggestion"),
    [
        ("render duel-gemm", "dual-gemm"),
        ("render gemm --gpu B20", "B200"),
        ("render gemm --set stage=3", "stages"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(fp4sub, typed, suggestion):
    assert f"Did you mean {suggestion}?" in fp4sub(*typed.split(), status=2).stderr


def test_init_overwrites_nothing(fp4sub, folder):
    own = (folder / "configs/gemm.yaml").read_text()
    before = fp4sub("render", "gemm", "--stdout").stdout
    assert "left the 1 already here" in fp4sub("init").stdout
    assert (folder / "configs/gemm.yaml").read_text() == own
    done = fp4sub("render", "gemm", "--stdout")
    assert done.stdout == before
    assert done.stderr == "Using this folder's configs/gemm.yaml.\n"


def test_a_terminal_that_is_narrow_and_not_utf_8(fp4sub, terminal):
    Path("é.py").write_text(SUBMISSION)
    fp4sub("record", "é.py", "--results", ROWS)
    fp4sub("render", "gemm")
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    assert "geomean 12.000 us" in terminal("log", "gemm", plain=True, env=ascii_only)
    for command, words in (
        ("list", "dual-gemm"),
        ("diff gemm --set stages=5", "128x4096x7168: stages 6 -> 5"),
        ("tune --help", "Example"),
    ):
        shown = terminal(*command.split(), plain=True, env=ascii_only)
        assert words in shown
        assert max(map(len, shown.splitlines())) <= 60


def test_a_note_stays_text_in_the_submission_and_in_reports(fp4sub, edit, terminal):
    note = '"""\\n{{ 1 }} [b]*x*\' \\'
    fp4sub("render", "gemm")
    edit("stages: 6", f"stages: 6\n      note: '{note.replace(chr(39), chr(39) * 2)}'")
    source = fp4sub("render", "gemm", "--stdout").stdout
    assert note in ast.get_docstring(ast.parse(source))
    assert "{{ 1 }} [b]*x*" in terminal("diff", "gemm", plain=True)
