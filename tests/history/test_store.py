import errno
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from fp4sub.boards import find_board
from fp4sub.history.results import Result, Time
from fp4sub.history.store import History

TARGET = find_board("gemm").target("B200")
RESULT = Result(mode="ranked", gpu="NVIDIA", score=1e-5)


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def history(tmp_path, warnings):
    return lambda: History(tmp_path, TARGET, warnings.append)


def contents(history):
    return [history.content(version) for version in history.versions()][::-1]


def test_only_a_render_that_differs_is_a_new_version(history):
    outcomes = [history().publish(content) for content in (b"a", b"a", b"b", b"a")]
    assert [(v.number, new) for v, new in outcomes] == [(1, True), (1, False), (2, True), (3, True)]
    assert history().current.read_bytes() == b"a"


def test_a_version_is_two_plain_files(history, tmp_path):
    history().publish(b"a", "stages=4")
    history().record(b"a", [RESULT], "record")
    folder = tmp_path / "nvfp4_gemm/NVIDIA/history/0001"
    entry = json.loads((folder / "version.json").read_text())
    assert (folder / "submission.py").read_bytes() == b"a"
    assert entry.pop("kept").endswith("Z")
    assert entry == {
        "format": 1,
        "number": 1,
        "origin": "render",
        "note": "stages=4",
        "sha256": "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb",
        "results": [{"mode": "ranked", "gpu": "NVIDIA", "score": 1e-5}],
    }


def test_a_hand_edit_is_kept_before_it_is_overwritten(history, warnings):
    history().publish(b"a")
    history().current.write_bytes(b"mine")
    history().publish(b"a")
    assert contents(history()) == [b"a", b"mine", b"a"]
    assert history().version(2).origin == "edit"
    assert "kept as version 2" in warnings[0]


def test_the_previous_submission_is_the_newest_that_differs(history):
    for content in b"a", b"b":
        history().publish(content)
    assert [history().previous(content).number for content in (b"b", b"c")] == [1, 2]


def test_results_belong_to_the_bytes_and_are_kept_once(history):
    history().publish(b"a")
    for _ in range(2):
        history().record(b"a", [RESULT], "record")
    for content in b"b", b"a":
        history().publish(content)
    assert (history().results(b"a"), history().results(b"b")) == ([RESULT], [])


def test_writers_at_once_lose_nothing(history):
    def write(number):
        history().publish(b"%d" % number)
        history().record(b"0", [Result(mode="ranked", gpu="B200", score=1 + number)], "record")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(24)))
    assert set(contents(history())) == {b"%d" % number for number in range(24)}
    assert len(history().results(b"0")) == 24
    assert history().numbers() == list(range(len(contents(history())), 0, -1))


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("version.json", b'{"form'),
        ("version.json", b"\xff"),
        ("version.json", b'{"format": 2}'),
        ("version.json", None),
        ("submission.py", b"other"),
        ("submission.py", None),
    ],
)
def test_a_damaged_version_is_named_and_left_alone(history, warnings, file, damage):
    for content in b"a", b"b":
        history().publish(content)
    path = history().path(2).with_name(file)
    path.write_bytes(damage) if damage else path.unlink()
    assert history().previous(b"c").number == 1
    assert str(path) in warnings[0]
    assert "delete" not in warnings[0].lower()
    history().publish(b"c")
    assert [history().content(history().version(n)) for n in (3, 4)] == [b"b", b"c"]
    assert (path.read_bytes() if path.exists() else None) == damage


@pytest.mark.parametrize("has_attributes", [True, False])
def test_a_clone_that_converts_line_endings_has_the_same_history(
    history, warnings, tmp_path, has_attributes
):
    for content in b"a\n", b"b\n":
        history().publish(content)
        history().record(content, [RESULT], "record")
    if not has_attributes:
        (history().folder / ".gitattributes").unlink()
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in (
        "init",
        "add .",
        "commit --no-gpg-sign -m a",
        "-c core.autocrlf=true clone . new",
    ):
        subprocess.run([*git, *command.split()], cwd=tmp_path, check=True, capture_output=True)

    clone = History(tmp_path / "new", TARGET, warnings.append)
    assert clone.current.read_bytes() == b"b\r\n"
    assert clone.path(1).read_bytes() == (b"a\n" if has_attributes else b"a\r\n")
    assert contents(clone) == [b"a\n", b"b\n"]
    assert (clone.results(b"b\r\n"), clone.previous(b"b\r\n").number) == ([RESULT], 1)
    assert not clone.has_unkept_edit()
    assert clone.publish(b"b\n") == (clone.version(2), False)
    assert (clone.current.read_bytes(), warnings) == (b"b\n", [])


def test_what_is_intact_in_an_entry_is_read_and_the_rest_is_kept(history, warnings):
    history().publish(b"a")
    path = history().path(1).with_name("version.json")
    times = [{"shape": "m: 1", "mean": 1.0}, {"shape": "m: 2", "mean": "fast"}]
    results = [7, {"mode": "ranked", "gpu": "B200", "times": times}]
    damaged = json.loads(path.read_text()) | {"kept": "today", "results": results}
    path.write_text(json.dumps(damaged), encoding="utf-8-sig")

    history().record(b"a", [RESULT], "record")
    salvaged = Result(mode="ranked", gpu="B200", times=(Time("m: 1", 1.0),))
    assert history().results(b"a") == [salvaged, RESULT]
    assert json.loads(path.read_text())["results"][:2] == results
    assert f"{path} is damaged in part" in warnings[0]


@pytest.mark.parametrize("writes_that_fit", range(5))
def test_a_full_disk_loses_nothing(history, warnings, monkeypatch, writes_that_fit):
    history().publish(b"a")
    history().current.write_bytes(b"mine")
    room = iter(range(writes_that_fit))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        history().publish(b"b")
    assert history().current.read_bytes() == b"mine"
    history().publish(b"b")
    assert contents(history()) == [b"a", b"mine", b"b"]
    assert {p.name for p in history().folder.parent.rglob(".*")} == {".lock", ".gitattributes"}
