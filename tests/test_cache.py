import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from fp4sub.cache import cached


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def header(tmp_path):
    path = tmp_path / "my $ headers #2" / "tile.h"
    path.parent.mkdir()
    path.write_text("64")
    return path


def preprocessed(header, afterwards=lambda: None):
    def build(folder):
        (folder / "main.cpp").write_text('#include "tile.h"')
        command = ["g++", "-E", "-P", "-MD", f"-I{header.parent}", "main.cpp", "-o", "main.ii"]
        subprocess.run(command, cwd=folder, check=True)
        afterwards()

    return cached("trial", "recipe", build) / "main.ii"


def test_a_build_is_kept_until_a_header_that_it_read_changes(header):
    first = preprocessed(header)
    assert preprocessed(header) == first
    header.write_text("32")
    second = preprocessed(header)
    assert second != first and second.read_text().strip() == "32"


def test_a_header_that_is_edited_during_the_build_is_read_again(header):
    assert preprocessed(header, lambda: header.write_text("32")).read_text().strip() == "64"
    assert preprocessed(header).read_text().strip() == "32"


@pytest.mark.parametrize("name", ["main.ii", "../manifest.json"])
def test_a_damaged_build_is_made_again(header, name):
    (preprocessed(header).parent / name).write_text("")
    assert preprocessed(header).read_text().strip() == "64"


def test_a_build_that_was_cut_short_starts_afresh():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("trial", "recipe", interrupted)
    folder = cached("trial", "recipe", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.parent.glob("*/*")] == ["whole"]


def test_builders_of_one_recipe_share_one_build():
    builds = []
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: cached("trial", "recipe", builds.append), range(8)))
    assert [*folders] == builds
