import re
from contextlib import nullcontext
from functools import partial
from itertools import product

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fp4sub.boards import find_board
from fp4sub.boards.shapes import grouped
from fp4sub.errors import InputError
from fp4sub.sources import Sources
from fp4sub.tables import Span, load_table, parse_settings

TABLE = """\
version: 1
B200:
  defaults: {kernel: tcgen05, block_m: 128, block_n: 128}
  shapes:
    - when: {n: 4096, k: 7168}
      cta_group: 2
      block_n: 256
      stages: 8
    - when: {m: {max: 64}, g: {min: 2}}
      block_m: 64
    - {stages: 5}
"""


def load_from(folder, text=TABLE, **settings):
    (folder / "configs").mkdir(exist_ok=True)
    (folder / "configs/grouped-gemm.yaml").write_bytes(text.encode())
    return load_table(find_board("grouped-gemm").target("B200"), Sources(folder), settings)


@pytest.fixture
def load(tmp_path):
    return partial(load_from, tmp_path)


@pytest.mark.parametrize(
    ("shape", "line"),
    [
        (grouped([8, 8], [8, 4096], [7168, 256]), 5),
        (grouped([8, 64], 4096, 256), 9),
        (grouped([8, 65], 4096, 256), 11),
        (grouped([8], 4096, 256), 11),
    ],
)
def test_the_first_row_that_matches_the_largest_sizes_wins(load, shape, line):
    assert load().row_for(shape).place.endswith(f"grouped-gemm.yaml:{line}")


def test_a_row_overrides_the_defaults_and_a_setting_every_row(load):
    configs = [row.config for row in load(stages="3").rows]
    assert [(c.block_m, c.block_n, c.stages) for c in configs] == [
        (128, 256, 3),
        (64, 128, 3),
        (128, 128, 3),
    ]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("stages: 8", "stages: 9", 8, "bytes of shared memory.*nearest that fits is stages: 8"),
        ("block_m: 64", "block_m: 72", 10, "steps of 64.*nearest that fits is block_m: 64"),
        ("block_n: 256", "block_n: 128", 7, "MMA's M.*nearest that fits is block_n: 256"),
        ("block_m: 64", "step_m: 192", 10, "must divide block_m"),
        ("block_m: 64", "max_groups: 64", 10, "bytes of arguments.*fits is max_groups: 52"),
        ("block_m: 64", "gate_lead: 1", 10, "has no gate"),
        ("stages: 8", "stage: 8", 8, "Did you mean stages"),
        ("stages: 8", "stages: eight", 8, "must be a whole number"),
        ("stages: 8", "block_n: 256", 8, "already given on line 7"),
        ("      stages: 8", "\tstages: 8", 8, "tab"),
        ("k: 7168", "k: 7000", 5, "can never match"),
        ("{m: {max: 64}, g: {min: 2}}", "{m: 8, n: 4096, k: 7168}", 9, "can never match.*:5\\."),
        ("- {stages: 5}", "- {}\n    - {}", 12, "can never match"),
        ("stages: 8", "note: measured: today", 8, "quote any text with a colon"),
        ("stages: 8", "stages: \a8", 8, "control character"),
        ("stages: 8", "stages: *depth", 8, "undefined alias"),
        ("    - {stages: 5}\n", "", 4, "no row takes the remaining shapes"),
        ("version: 1", "version: 2", 1, "reads version 1"),
        ("B200", "B300", 2, "Did you mean B200"),
        ("tcgen05", "wgmma", 3, "Choose from: tcgen05"),
    ],
)
def test_a_bad_row_is_refused_with_its_line_and_remedy(load, old, new, line, message):
    with pytest.raises(InputError, match=rf"grouped-gemm\.yaml:{line}: .*{message}"):
        load(TABLE.replace(old, new))


SIZES = st.fixed_dictionaries({"min": st.integers(1, 4)}, optional={"max": st.integers(4, 5)})


@given(st.lists(st.dictionaries(st.sampled_from("mg"), SIZES | st.integers(1, 5), min_size=1)))
@example([{"m": {"max": 2}}, {"m": {"min": 3}}, {"g": 1}])
def test_a_row_is_refused_just_when_no_shape_gets_to_it(tmp_path_factory, conditions):
    def matches(when, **sizes):
        spans = {k: Span(**v) if isinstance(v, dict) else Span(v, v) for k, v in when.items()}
        return all(sizes[key] in span for key, span in spans.items())

    reached = {
        next((row for row, when in enumerate(conditions) if matches(when, m=m, g=g)), None)
        for m, g in product(range(1, 7), repeat=2)
    }
    dead = [row for row in range(len(conditions)) if row not in reached]
    rows = "".join(f"  - when: {when}\n" for when in conditions)
    refusal = pytest.raises(InputError, match=f"yaml:{dead[0] + 4}: this row") if dead else None
    with refusal or nullcontext():
        load_from(tmp_path_factory.mktemp("table"), f"version: 1\nB200:\n  shapes:\n{rows}  - {{}}")


def test_sizes_between_the_multiples_do_not_keep_a_row_alive(load):
    text = TABLE.replace("n: 4096, k: 7168", "k: {max: 256}")
    with pytest.raises(InputError, match=":9: this row can never match"):
        load(text.replace("m: {max: 64}", "k: {max: 500}"))


def test_keys_that_wait_for_another_kernel_are_checked_too(tmp_path):
    (tmp_path / "configs").mkdir()
    table = "version: 1\nMI355X:\n  shapes: [{kernel: triton, hip: {blok_m: 16}}]"
    (tmp_path / "configs/mxfp4-mm.yaml").write_text(table)
    with pytest.raises(InputError, match=r":3: .*Did you mean block_m"):
        load_table(find_board("mxfp4-mm").target("MI355X"), Sources(tmp_path), {})


def test_two_products_must_fit_tensor_memory(tmp_path):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/dual-gemm.yaml").write_text("version: 1\nB200: {shapes: [{block_n: 128}]}")
    with pytest.raises(InputError, match=r"--set block_m: .*512 columns of tensor memory"):
        load_table(find_board("dual-gemm").target("B200"), Sources(tmp_path), {"block_m": "256"})


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "  \r\n").rstrip(),
        lambda text: re.sub(r": (\d+)", r': "\1"', text).replace("B200", "b200"),
        lambda text: text.replace("128", "&size 128"),
        lambda text: text.replace("{kernel", "&all {kernel").replace(
            "{stages", "{<<: *all, stages"
        ),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_table_as_people_save_it_gives_the_same_rows(load, save):
    assert load(save(TABLE)) == load()


def test_aliases_are_never_expanded(load):
    levels = (f"&a{i + 1} {{<<: [{', '.join([f'*a{i}'] * 9)}]}}" for i in range(40))
    bomb = f"{{<<: [&a0 {{stages: 5}}, {', '.join(levels)}]}}"
    assert load(TABLE.replace("{stages: 5}", bomb)) == load()


@pytest.mark.parametrize("text", [TABLE + "#" * 70_000, "[" * 5000, "#" * 1_000_001])
def test_a_table_past_a_limit_is_refused(load, text):
    with pytest.raises(InputError, match="the limit of"):
        load(text)


def test_a_setting_needs_an_equals_sign():
    with pytest.raises(InputError, match="key=value"):
        parse_settings(["stages"])


@given(st.integers(0, 9), st.none() | st.integers(0, 9), st.integers(0, 12))
def test_a_spans_python_condition_holds_just_where_it_matches(least, most, size):
    span = Span(least, most)
    assert eval(span.condition("m"), {"m": size}) == (size in span)
