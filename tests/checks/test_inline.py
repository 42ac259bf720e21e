import pytest
from hypothesis import given
from hypothesis import strategies as st

from fp4sub.checks.inline import find_inline_calls
from fp4sub.render import raw_string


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
        ("T = [i for i in range(2**40)]\nload_inline('x', '', 'a')", ["a"]),
    ],
)
def test_sources_are_found_however_they_are_assembled(text, sources):
    assert [call.gpu_source for call in find_inline_calls(text)] == sources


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
    assert [call.unknown for call in find_inline_calls(text)] == ["cuda_sources"]
    assert not (tmp_path / "ran").exists()


@given(st.text("\"'\\\n{}%é#a"))
def test_embedded_source_reaches_the_compiler_byte_for_byte(source):
    (call,) = find_inline_calls(f"S = {raw_string(source)}\nload_inline('x', '', S)")
    assert call.gpu_source == source
