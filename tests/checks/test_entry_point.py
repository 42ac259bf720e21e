import ast

import pytest

from fp4sub.checks.entry_point import check_entry_point

DEFINED = "def custom_kernel(data): pass\n"


def findings(text):
    return list(check_entry_point(ast.parse(text)))


@pytest.mark.parametrize(
    "text",
    [
        DEFINED,
        "def custom_kernel(data, /, tile=64, *, check=False): pass",
        "def custom_kernel(*arguments): pass",
        "@supply_b\ndef custom_kernel(a, b): pass",
        "def run(data): pass\ncustom_kernel = run",
        "custom_kernel: object = torch.compile(run)",
        "other, custom_kernel = build()",
        "from reference import ref_kernel as custom_kernel",
        f"custom_kernel = None\nif fast:\n  {DEFINED}",
        f"try:\n  import fast\nexcept ImportError:\n  {DEFINED}",
        f"with mode():\n  {DEFINED}",
        f"if __name__ == '__main__':\n  pass\nelse:\n  {DEFINED}",
        f"{DEFINED}if __name__ == '__main__':\n  del custom_kernel",
        f"def custom_kernel(a, b): pass\n{DEFINED}",
    ],
)
def test_what_binds_a_callable_passes(text):
    assert findings(text) == []


@pytest.mark.parametrize(
    "text",
    [
        f"if __name__ == '__main__':\n  {DEFINED}",
        f"if False:\n  {DEFINED}",
        f"try:\n  if TYPE_CHECKING:\n    {DEFINED}finally:\n  pass",
        "def custom_kernal(data): pass\ncustom_kernel(None)",
        "custom_kernel: object",
        f"{DEFINED}del custom_kernel",
        f"class Kernels:\n  {DEFINED}",
        f"def main():\n  {DEFINED}main()",
        "[custom_kernel for custom_kernel in kernels]",
        "from reference import *",
    ],
)
def test_what_leaves_the_name_unbound_fails(text):
    (finding,) = findings(text)
    assert finding.is_error and "nothing defines custom_kernel" in finding.message


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("def custom_kernel(): pass", 1),
        (f"{DEFINED}def custom_kernel(a, b): pass", 2),
        ("def custom_kernel(data, *, tile): pass", 1),
        ("async def custom_kernel(data): pass", 1),
        ("def run(a, b): pass\ncustom_kernel = run", 2),
        ("custom_kernel = lambda: None", 1),
        ("custom_kernel = None", 1),
    ],
)
def test_what_the_runner_cannot_call_fails_at_its_line(text, line):
    (finding,) = findings(text)
    assert (finding.is_error, finding.line) == (True, line)


@pytest.mark.parametrize(
    "text",
    [
        "exec(unpack(BLOB))",
        "globals()['custom_kernel'] = run",
        "setattr(sys.modules[__name__], 'custom_kernel', run)",
        f"custom_kernel = None\ndef setup():\n  global custom_kernel\n  {DEFINED}setup()",
    ],
)
def test_what_only_running_would_tell_is_a_notice(text):
    assert [finding.severity for finding in findings(text)] == ["notice"]
