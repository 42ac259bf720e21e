import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from fp4sub.boards import find_board
from fp4sub.history.results import Result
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
    history().publish(b"c")
    assert [history().content(history().version(n)) for n in (3, 4)] == [b"b", b"c"]
    assert (path.read_bytes() if path.exists() else None) == damage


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
    assert not [path for path in history().folder.parent.rglob(".*") if path.name != ".lock"]
