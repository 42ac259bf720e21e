import pytest

from fp4sub.boards import BOARDS, find_board
from fp4sub.kernels.tcgen05 import Tcgen05
from fp4sub.kernels.triton_gemm import TritonGemm
from fp4sub.sources import Sources
from fp4sub.tuning.candidates import Candidates
from fp4sub.tuning.plans import plans_for
from fp4sub.tuning.search import Search, Suspects


def first_two(name, gpu, config, folder):
    target, candidates = find_board(name).target(gpu), Candidates(Sources(), folder)
    return [candidates.get(target, config, (shape,)) for shape in target.board.ranked[:2]]


def test_one_file_serves_every_shape(tmp_path):
    first, second = first_two("gemm", "B200", Tcgen05(), tmp_path)
    assert first.generic
    assert first == second


def test_a_kernel_that_is_compiled_for_each_shape_is_compiled_for_one(tmp_path):
    first, second = first_two("mxfp4-mm", "MI355X", TritonGemm(), tmp_path)
    assert not first.generic
    assert ["2880" in each.path.read_text() for each in (first, second)] == [True, False]


def test_a_kernel_that_is_compiled_for_each_shape_is_compiled_for_all_of_a_rows(tmp_path):
    target = find_board("mxfp4-mm").target("MI355X")
    specs = "m: 600; n: 1232; k: 256", "m: 700; n: 3456; k: 256"
    shapes = tuple(map(target.board.shape, specs))
    text = Candidates(Sources(), tmp_path).get(target, TritonGemm(), shapes).path.read_text()
    assert "(600, 1232, 256)" in text
    assert "(700, 3456, 256)" in text


@pytest.mark.parametrize(
    "target", [board.target(gpu) for board in BOARDS for gpu in board.kernels], ids=str
)
def test_every_kernel_proposes_distinct_rows_that_render(target, tmp_path):
    candidates = Candidates(Sources(), tmp_path)
    for plan in plans_for(target, [], Sources()):
        search = Search(plan, Suspects())
        configs = [search.claim(refining=turn % 2 == 1) for turn in range(6)]
        assert not any(config.first_broken_limit(target) for config in configs)
        assert len({candidates.get(target, config, plan.shapes).path for config in configs}) == 6
