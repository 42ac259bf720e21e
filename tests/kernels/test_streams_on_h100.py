"""The shipped H100 files in one's own code: on side streams, in graphs, and beside other work."""

import functools
import tempfile
from pathlib import Path

import pytest
import torch

from fp4sub.boards import BOARDS, find_board
from fp4sub.harness.backends import hardware, load_submission
from fp4sub.harness.compare import mismatch
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import bits, tensors_in
from fp4sub.render import render
from fp4sub.sources import Sources

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("name", [board.name for board in BOARDS])]

SLEEP_CYCLES = 100_000_000
# Besides the ranked shapes: few tokens, and enough of them for bands.
MORE_SHAPES = {
    "grouped-gemm": ["m: [3, 0, 40, 17]; n: 2048; k: 4096"],
    "dual-gemm": ["m: 8; n: 4096; k: 4096", "m: 1500; n: 1024; k: 8192"],
    "gemm": ["m: 8; n: 4096; k: 4096", "m: 1500; n: 1024; k: 8192"],
    "gemv": [],
    "mxfp4-mm": ["m: 24; n: 4096; k: 4096", "m: 2500; n: 1024; k: 4096"],
}


@functools.cache
def shipped(name):
    target = find_board(name).target("H100")
    hardware(target.gpu)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "submission.py")
        path.write_text(render(target, Sources(), {}).text)
        return load_submission(path)


class Case:
    """One set of inputs, and the bits of an output that has been checked against the reference."""

    def __init__(self, name, shape, seed):
        board = find_board(name)
        self.kernel, self.problem = shipped(name), problem_for(board)
        self.data = self.problem.generate(shape, "board", torch.Generator("cuda").manual_seed(seed))
        self.right = [output.clone() for output in self.call()]
        expected = self.problem.expected(self.data, with_allowance=False)
        assert mismatch(self.right, expected, board.tolerance) is None

    def call(self):
        self.problem.poison(self.data)
        return self.problem.outputs(self.kernel(self.data))

    def wrong(self, outputs):
        """A count on the GPU, so that nothing waits."""
        return sum((got != right).sum() for got, right in zip(outputs, self.right, strict=True))

    def copy_to(self, other):
        for source, to in zip(tensors_in(self.data), tensors_in(other.data), strict=True):
            if source.is_cuda:
                bits(to).copy_(bits(source))


def cases(name, count):
    board = find_board(name)
    for shape in *board.ranked, *map(board.shape, MORE_SHAPES[name]):
        made = [Case(name, shape, seed) for seed in range(count)]
        torch.cuda.synchronize()
        yield made


def test_a_call_waits_for_the_work_before_it_on_a_side_stream(name):
    for case, other in cases(name, 2):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(SLEEP_CYCLES)
            other.copy_to(case)
            assert int(other.wrong(case.call())) == 0


def test_a_graph_is_right_over_600_replays_with_changing_inputs(name):
    for static, *changing in cases(name, 4):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            outputs = static.call()
        wrong = 0
        for replay in range(600):
            case = changing[replay % len(changing)]
            case.copy_to(static)
            graph.replay()
            wrong += case.wrong(outputs)
        assert int(wrong) == 0


@pytest.mark.parametrize("in_graphs", [False, True])
def test_calls_on_two_streams_at_once_are_right(name, in_graphs):
    for pair in cases(name, 2):
        wrong = []
        calls = [captured(case) if in_graphs else case.call for case in pair]
        streams = [torch.cuda.Stream() for _ in pair]
        for stream in streams:
            with torch.cuda.stream(stream):
                torch.cuda._sleep(SLEEP_CYCLES)  # so that both have a backlog when they start
        for _ in range(20):
            for case, call, stream in zip(pair, calls, streams, strict=True):
                with torch.cuda.stream(stream):
                    wrong.append(case.wrong(call()))
        torch.cuda.synchronize()
        assert int(sum(wrong)) == 0


def test_calls_beside_long_kernels_that_hold_some_sms_are_right(name):
    for pair in cases(name, 2):
        wrong = []
        for _ in range(4):
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(SLEEP_CYCLES)
        for case in pair:
            with torch.cuda.stream(torch.cuda.Stream()):
                wrong.append(case.wrong(case.call()))
        torch.cuda.synchronize()
        assert int(sum(wrong)) == 0


def captured(case):
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        outputs = case.call()

    def replay():
        graph.replay()
        return outputs

    return replay
