"""The Python around the NVFP4 kernels refuses what they cannot take. Run in the emulator."""

import pytest
import torch

from fp4sub.harness.problems import problem_for
from tests.emulator.emulation import shipped


def failure(change, board="gemm", spec="m: 8; n: 16; k: 256"):
    """After a good call, so that whatever remembers that one must see the change."""
    submission = shipped(board)
    shape, rng = submission.board.shape(spec), torch.Generator().manual_seed(0)
    data = list(problem_for(submission.board).generate(shape, "board", rng))
    assert not submission.backend.call(tuple(data)).failure
    change(data)
    return submission.backend.call(tuple(data)).failure


def put(index, make):
    return lambda data: data.__setitem__(index, make(data[index]))


def shifted(tensor):
    storage = torch.empty(tensor.numel() + 1, dtype=tensor.dtype)
    return storage[1:].view(tensor.shape)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (put(0, lambda a: a.view(torch.uint8)), "a must have the dtype"),
        (put(0, lambda a: a[:, :64]), "k must be a multiple of 256"),
        (put(0, lambda a: a[..., 0]), "must have the shape [rows, k/2, l]"),
        (put(1, lambda b: b[:12]), "n must be a multiple of 8"),
        (put(5, lambda scales: scales.contiguous()), "sfb must have the strides"),
        (put(6, lambda c: c[:4]), "c must have the shape"),
        (put(6, lambda c: c.transpose(0, 1).contiguous().transpose(0, 1)), "must have the strides"),
        (put(6, shifted), "aligned to 16 bytes"),
    ],
)
def test_an_input_that_breaks_a_constraint_raises_an_error_that_names_it(change, message):
    assert message in failure(change)


def test_the_stride_of_a_dimension_of_size_one_is_ignored():
    assert failure(put(6, lambda c: c.as_strided(c.shape, (16, 1, 1)))) is None


def test_a_group_whose_sizes_are_not_its_tensors_is_named():
    change = put(3, lambda sizes: [sizes[0], (9, 16, 256, 1)])
    message = failure(change, "grouped-gemm", "m: [8, 8]; n: 16; k: 256")
    assert "a of group 1 must have the shape" in message
