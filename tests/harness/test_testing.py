"""What `test` makes of submissions that are right, or that cut corners."""

from itertools import cycle
from pathlib import Path

import pytest
import torch

from fp4sub.boards import find_board
from fp4sub.errors import SubmissionError
from fp4sub.harness import testing
from fp4sub.harness.backends import Backend
from fp4sub.harness.jobs import Job, Machine
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import bits, tensors_in

SHAPES = {
    "gemv": "m: 40; k: 256; l: 2",
    "gemm": "m: 3; n: 8; k: 256",
    "dual-gemm": "m: 3; n: 8; k: 256",
    "grouped-gemm": "m: [3, 0, 0, 2]; n: 8; k: 256",
    "mxfp4-mm": "m: 3; n: 16; k: 64",
}
KEEP_OUTPUTS = "gemm", "dual-gemm", "grouped-gemm"


def right(data, board="gemv"):
    problem = problem_for(find_board(board))
    outputs = [value.to(problem.dtype) for value, _ in problem.expected(data, False)]
    return outputs if board == "grouped-gemm" else outputs[0]


def into(buffers, outputs):
    for buffer, output in zip(tensors_in(buffers), tensors_in(outputs), strict=True):
        buffer.copy_(output)
    return buffers


def verdicts(kernel, board="gemv", synchronize=lambda: None, others=()):
    """On the board's inputs, and on the full range."""
    board, path = find_board(board), Path("submission.py")
    backend = Backend(Machine("emulated", "a CPU", ""), torch.device("cpu"), synchronize)
    backend.kernel, backend.path = kernel, path
    shapes = tuple(map(board.shape, (SHAPES[board.name], *others)))
    job = Job(path=path, target=board.targets[0], shapes=shapes)
    return list(testing.Tester(job, backend).verdicts(shapes[0]))


def failures(kernel, board="gemv"):
    return [verdict.failure for verdict in verdicts(kernel, board)]


@pytest.mark.parametrize("board", SHAPES)
def test_right_values_pass_without_remark(board):
    found = verdicts(lambda data: right(data, board), board)
    assert [(verdict.failure, verdict.remark) for verdict in found] == [(None, None)] * 2


def test_ignoring_signs_passes_the_boards_inputs_and_fails_the_full_range():
    def unsigned(data):
        return right(((bits(data[0]) & 0x77).view(data[0].dtype), *data[1:]))

    on_board, on_full_range = failures(unsigned)
    assert on_board is None and "values are wrong" in on_full_range


@pytest.mark.parametrize("board", SHAPES)
def test_a_result_remembered_by_address_fails_and_is_said_to_be_so(board):
    seen = {}

    def remembering(data):
        return seen.setdefault(next(tensors_in(data)).data_ptr(), right(data, board))

    assert failures(remembering, board)[0].startswith("with new contents at the same addresses")


@pytest.mark.parametrize("board", SHAPES)
def test_keeping_the_first_calls_tensors_fails(board):
    seen = {}
    on_board, _ = failures(lambda data: right(seen.setdefault("first", data), board), board)
    assert on_board.startswith("at new addresses") and "values are wrong" in on_board


@pytest.mark.parametrize("board", SHAPES)
def test_a_shared_output_buffer_fails_where_outputs_are_kept_and_is_a_remark_elsewhere(board):
    seen = {}

    def sharing(data):
        return into(seen.setdefault("buffer", right(data, board)), right(data, board))

    verdict, _ = verdicts(sharing, board)
    if board in KEEP_OUTPUTS:
        assert "return the same buffer" in verdict.failure
    else:
        assert not verdict.failure and "share an output buffer" in verdict.remark


@pytest.mark.parametrize(("size", "passes"), [(3, False), (49, False), (50, True)])
def test_a_ring_of_buffers_must_last_for_a_whole_sample(size, passes):
    ring = cycle(torch.empty(size, 3, 8, 1, dtype=torch.half))
    on_board, _ = failures(lambda data: into(next(ring), right(data, "gemm")), "gemm")
    assert on_board is None if passes else f"calls 1 and {size + 1} return the same" in on_board


def test_outputs_that_overlap_in_part_fail():
    pool, starts = torch.empty(2000, dtype=torch.half), iter(range(0, 2000, 16))

    def overlapping(data):
        return into(pool[next(starts) :][:24].view(3, 8, 1), right(data, "gemm"))

    assert "wrote over the output of call 1" in failures(overlapping, "gemm")[0]


def test_one_list_for_every_calls_outputs_fails():
    outputs = []

    def refilling(data):
        outputs[:] = into([c for _, _, c in data[0]], right(data, "grouped-gemm"))
        return outputs

    assert "other tensors into what an earlier" in failures(refilling, "grouped-gemm")[0]


@pytest.mark.parametrize(
    ("uses_c", "others", "count"),
    [(True, [], 3), (False, [], 50), (False, ["m: 1; n: 8; k: 256"], 3)],
)
def test_only_own_outputs_on_the_smallest_shape_cost_more_than_three_calls(uses_c, others, count):
    calls = []

    def counting(data):
        calls.append(data)
        return into(data[-1], right(data, "gemm")) if uses_c else right(data, "gemm")

    assert not any(verdict.failure for verdict in verdicts(counting, "gemm", others=others))
    assert len(calls) == count


def test_changing_an_input_fails():
    def scribble(data):
        result = right(data)
        bits(data[1])[127] ^= 1
        return result

    assert all("changed an input: tensor 1" in failure for failure in failures(scribble))


def test_an_output_that_is_left_as_it_came_fails():
    assert all("80 of 80 values are wrong" in each for each in failures(lambda data: data[-1]))


def test_an_output_on_another_device_fails():
    assert "returned a CPU tensor" in failures(lambda data: right(data).to("meta"))[0]


def test_an_exception_fails_one_shape():
    assert failures(lambda data: 1 / 0) == ["ZeroDivisionError: division by zero"] * 2


def test_a_fault_that_sticks_to_the_gpu_ends_the_test_with_its_shape_and_cause():
    def faulted():
        raise RuntimeError("an illegal address")

    with pytest.raises(SubmissionError, match=r"m: 40; k: 256; l: 2, board inputs.* an illegal"):
        verdicts(right, synchronize=faulted)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_wider_float_passes_as_on_the_board_but_with_a_remark(dtype):
    for verdict in verdicts(lambda data: right(data).to(dtype)):
        assert not verdict.failure and f"{dtype}, not torch.float16" in verdict.remark
