"""Inlined headers mean what they meant to the preprocessor."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fp4sub.errors import InputError
from fp4sub.render.includes import inline_includes

NAMES = ["a.h", "b.h", "deep/c.h", "deep/d.h"]


def inlined(text, files, **macros):
    def read(name):
        if name not in files:
            raise FileNotFoundError(name)
        return files[name]

    return inline_includes(text, read, macros)


def preprocessed(text, folder):
    command = ["g++", "-E", "-P", "-w", "-xc++", "-DKNOWN", "-DOTHER", f"-I{folder}", "-"]
    return subprocess.check_output(command, input=text, text=True, cwd=folder).split()


def blocks(inner):
    opening = st.sampled_from(
        ["#ifdef KNOWN", "#ifndef KNOWN", "#ifdef UNSET", "#ifdef OTHER", "#if 0", "#if 1"]
    )
    middle = st.sampled_from(["#else", "#elif 1", "#elif 0"])
    return (
        st.tuples(opening, inner, st.just("#endif"))
        | st.tuples(opening, inner, middle, inner, st.just("#endif"))
        | st.lists(inner, min_size=2, max_size=3)
    ).map("\n".join)


INCLUDES = st.sampled_from([f'#include "{name}"' for name in NAMES])
HIDDEN = INCLUDES.map("/* not this:\n{}\n*/".format) | INCLUDES.map("// /* {}".format)
TEXT = st.recursive(INCLUDES | HIDDEN | st.integers(0, 99).map(str), blocks, max_leaves=6)


@settings(max_examples=150)
@given(TEXT, st.lists(TEXT, min_size=len(NAMES), max_size=len(NAMES)))
def test_the_compiler_sees_the_same_either_way(tmp_path_factory, text, bodies):
    folder = tmp_path_factory.mktemp("headers")
    files = {n: f'#pragma once\n"{n}"\n{body}\n' for n, body in zip(NAMES, bodies, strict=True)}
    (folder / "deep").mkdir()
    for name, content in files.items():
        (folder / name).write_text(content)
    alone = tmp_path_factory.mktemp("alone")
    joined = inlined(text, files, KNOWN=True, UNSET=False)
    assert preprocessed(joined, alone) == preprocessed(text, folder)


def test_a_header_is_found_beside_its_includer_first():
    files = {"k/main.h": '#include "mine.h"\n#include "../top.h"', "k/mine.h": "near"}
    text = inlined('#include "k/main.h"', files | {"mine.h": "far", "top.h": "top"})
    assert [line for line in text.split("\n") if line.isalpha()] == ["near", "top"]


@pytest.mark.parametrize("name", ["cutlass/cutlass.h", "../outside.h", "/absolute.h"])
def test_what_is_no_template_is_left_to_the_compiler(name):
    files = {"../outside.h": "secret", "/absolute.h": "secret"}
    assert inlined(f'#include "{name}"', files) == f'#include "{name}"'


def test_a_header_without_pragma_once_is_inlined_each_time():
    assert inlined('#include "x.h"\n#include "x.h"', {"x.h": "ITEM"}).count("ITEM") == 2


def test_headers_that_multiply_are_refused():
    files = {f"{i}.h": f'#include "{i + 1}.h"\n' * 2 for i in range(40)}
    with pytest.raises(InputError, match="limit of 1,000,000 bytes"):
        inlined('#include "0.h"', files)
