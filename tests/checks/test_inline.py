import pytest
from hypothesis import given
from hypothesis import strategies as st

from fp4sub.checks.inline import find_inline_calls
from fp4sub.render import raw_string


def source_of(call):
    return call.extension.cuda.rpartition("<cuda_runtime.h>\n")[2]


@pytest.mark.parametrize(
    ("text", "sources"),
    [
        ("N = 4\nload_inline('x', '', f'tile {N * 2}')", ["tile 8"]),
        ("S = 'tile @'.replace('@', '8')\nm = load_inline('x', '', ['a', S])", ["a\ntile 8"]),
        ("from t import load_inline as li\nli('x', '', cuda_sources='a')", ["a"]),
        ("def build(s):\n  return load_inline('x', '', s)\nfor s in 'ab':\n  build(s)", ["a", "b"]),
        ("S = 'a'\ndef custom_kernel(data):\n  load_inline('x', '', S)", ["a"]),
        ("if 1 > 2:\n  load_inline('x', '', 'a')\nelse:\n  load_inline('x', '', 'b')", ["b"]),
        ("S = ['a']\ndef f(S):\n  S.append(os.name)\nload_inline('x', '', S)", ["a"]),
        (
            "def custom_kernel(data):\n  load_inline('x', '', 'a')\n"
            "if __name__ == '__main__':\n  custom_kernel(load_inline('x', '', 'b'))",
            ["a"],
        ),
        ("load_inline(digest(), '', os.getenv('S', 'a'), build_directory=folder())", ["a"]),
        ("T = [i for i in range(2**40)]\nload_inline('x', '', 'a')", ["a"]),
    ],
)
def test_sources_are_found_however_they_are_assembled(text, sources):
    assert [source_of(call) for call in find_inline_calls(text)] == sources


@pytest.mark.parametrize(
    "change",
    [
        "S += open({path!r}, 'w').name",
        "import pathlib\nS += str(pathlib.Path({path!r}).touch())",
        "S = [S]\ndef extend():\n  S.append(os.name)\nextend()",
        "match S:\n  case str(__doc__=S): pass",
    ],
)
def test_what_needs_more_than_the_text_is_unknown_and_not_run(tmp_path, change):
    text = f"S = 'a'\n{change.format(path=str(tmp_path / 'ran'))}\nload_inline('x', '', S)"
    assert [call.unknown for call in find_inline_calls(text)] == ["the value of cuda_sources"]
    assert not (tmp_path / "ran").exists()


@given(st.text("\"'\\\n{}%é#a"))
def test_embedded_source_reaches_the_compiler_byte_for_byte(source):
    (call,) = find_inline_calls(f"S = {raw_string(source)}\nload_inline('x', '', S)")
    assert source_of(call) == (source if source.strip() else "")


@pytest.mark.parametrize(
    ("statements", "arch_list"),
    [
        ("pass", ""),
        ("os.environ['TORCH_CUDA_ARCH_LIST'] = '10.0a'; os.environ['CC'] = find()", "10.0a"),
        ("os.environ.setdefault('TORCH_CUDA_ARCH_LIST', '10.0a')", "10.0a"),
        ("os.environ['TORCH_CUDA_ARCH_LIST'] = capability()", None),
    ],
)
def test_the_architectures_are_the_files_and_never_the_shells(statements, arch_list, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.0")
    (call,) = find_inline_calls(f"import os\n{statements}\nload_inline('x', '', 'a')")
    assert (None if call.unknown else call.extension.arch_list) == arch_list


@pytest.mark.parametrize(
    "text", ["build = partial(load_inline, 'x')", "load_inline(*arguments)", "load_inline(**more)"]
)
def test_a_call_that_cannot_be_followed_is_not_passed_over(text):
    (call,) = find_inline_calls(text)
    assert call.unknown


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("cuda_sources='a'", "cpp_sources"),
        ("'', cuda_flags=[]", "cuda_flags"),
        ("'', functions=('run',)", "not a tuple"),
    ],
)
def test_arguments_that_torch_refuses_are_an_error(arguments, words):
    (call,) = find_inline_calls(f"load_inline('x', {arguments})")
    assert words in call.error
