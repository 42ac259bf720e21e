"""What `test` makes of submissions that are right, or that cut corners."""

import pytest
import torch

from fp4sub.boards import find_board
from fp4sub.errors import SubmissionError
from fp4sub.harness import testing
from fp4sub.harness.backends import Backend
from fp4sub.harness.jobs import Job, Machine
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import bits

BOARD = find_board("gemv")


def right(data):
    return problem_for(BOARD).expected(data, with_allowance=False)[0].value.half()


def verdicts(kernel, path, synchronize=lambda: None):
    """On the board's inputs, and on the full range."""
    backend = Backend(Machine("emulated", "a CPU", ""), torch.device("cpu"), synchronize)
    backend.kernel, backend.path = kernel, path
    job = Job(path=path, target=BOARD.targets[0], shapes=())
    return list(testing.Tester(job, backend).verdicts(BOARD.shape("m: 40; k: 256; l: 2")))


@pytest.fixture
def failures(tmp_path):
    return lambda kernel: [verdict.failure for verdict in verdicts(kernel, tmp_path)]


def test_right_values_pass(failures):
    assert failures(right) == [None, None]


def test_ignoring_signs_passes_the_boards_inputs_and_fails_the_full_range(failures):
    def unsigned(data):
        return right(((bits(data[0]) & 0x77).view(data[0].dtype), *data[1:]))

    on_board, on_full_range = failures(unsigned)
    assert on_board is None and "values are wrong" in on_full_range


def test_a_result_remembered_by_address_fails_and_is_said_to_be_so(failures):
    seen = {}
    _, second = failures(lambda data: seen.setdefault(data[0].data_ptr(), right(data)))
    assert second.startswith("with new contents at the same addresses")


def test_changing_an_input_fails(failures):
    def scribble(data):
        result = right(data)
        bits(data[1])[127] ^= 1
        return result

    assert all("changed an input: tensor 1" in failure for failure in failures(scribble))


def test_an_output_that_is_left_as_it_came_fails(failures):
    assert all(
        "80 of 80 values are wrong" in failure for failure in failures(lambda data: data[-1])
    )


def test_an_exception_fails_one_shape(failures):
    assert failures(lambda data: 1 / 0) == ["ZeroDivisionError: division by zero"] * 2


def test_a_fault_that_sticks_to_the_gpu_ends_the_test_with_its_shape_and_cause(tmp_path):
    def faulted():
        raise RuntimeError("an illegal address")

    with pytest.raises(SubmissionError, match=r"m: 40; k: 256; l: 2, board inputs.* an illegal"):
        verdicts(right, tmp_path, faulted)


def test_fp32_passes_as_on_the_board_but_with_a_remark(tmp_path):
    for verdict in verdicts(lambda data: right(data).float(), tmp_path):
        assert not verdict.failure and "torch.float32, not torch.float16" in verdict.remark
