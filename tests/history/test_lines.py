import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from fp4sub.history import lines
from fp4sub.history.lines import changed_words, find_hunks, unified

AWKWARD = [b"a\n", b"b\n", b"\n", b"a\r\n", b"\r", b"--- x\n", b"@@\n", b"\\\n", b"\xff\x0c", b"a"]
FILES = st.lists(st.sampled_from(AWKWARD) | st.binary(max_size=3), max_size=40).map(b"".join)


@settings(max_examples=150)
@given(FILES, FILES, FILES)
def test_patch_turns_the_old_file_into_the_new(tmp_path_factory, old, new, shared):
    old, new = old + shared, shared + new + shared
    folder, name = tmp_path_factory.mktemp("patch"), 'é "1".py'
    (folder / name).write_bytes(old)
    patch = unified(old, new, f"a/{name}", f"b/{name}")
    assert bool(patch) == (old != new)
    command = ["patch", "--binary", "--fuzz=0", "--batch", "-p1"]
    subprocess.run(command, input=patch, cwd=folder, check=True, capture_output=True)
    assert (folder / name).read_bytes() == new


@given(st.randoms(use_true_random=True), st.integers(2, 2000))
def test_the_hunks_of_long_files_lead_from_old_to_new(random, variety):
    old = [str(random.randrange(variety)) for _ in range(600)]
    new = list(old)
    for _ in range(random.randrange(30)):
        at, source = random.randrange(len(new)), random.randrange(len(old))
        new[at : at + random.randrange(9)] = old[source : source + random.randrange(9)]
    patched = list(old)
    for hunk in reversed(find_hunks(old, new)):
        span = slice(hunk.old.start, hunk.old.stop)
        assert [line.text for line in hunk.lines if line.sign != "+"] == old[span]
        patched[span] = [line.text for line in hunk.lines if line.sign != "-"]
    assert patched == new


def test_two_distant_edits_in_a_long_file_are_two_small_hunks():
    old = [f"line {number}" for number in range(50_000)]
    new = ["first", *old[1:-1], "last"]
    assert [len(hunk.lines) for hunk in find_hunks(old, new)] == [5, 5]


def test_the_quadratic_matcher_never_gets_a_long_stretch(monkeypatch):
    pairs, matcher = [0], lines.SequenceMatcher

    def counting(junk, old, new):
        pairs.append(len(old) * len(new))
        return matcher(junk, old, new)

    monkeypatch.setattr(lines, "SequenceMatcher", counting)
    assert find_hunks(*([str(n * step % 97) for n in range(30_000)] for step in (3, 5)))
    assert sum(pairs) < 300 * 30_000


def test_changed_words_are_found_only_in_lines_that_resemble_each_other():
    assert changed_words("int stages = 6;", "int stages = 12;") == ([(13, 14)], [(13, 15)])
    assert changed_words("int stages = 6;", "return") is None
