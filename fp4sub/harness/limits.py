"""When `test` emulates, and how much it will. Nothing here imports torch, so a refusal is quick."""

from collections.abc import Iterator

from fp4sub.boards import Board, Gpu, Shape
from fp4sub.boards.gpus import B200
from fp4sub.boards.shapes import Group
from fp4sub.errors import InputError, MissingError
from fp4sub.harness.jobs import Job
from fp4sub.toolchain import local_gpu, require

# What stands in for a GPU that this machine lacks, by the GPU's name.
EMULATORS = {
    "B200": "fp4sub.harness.emulated:EmulatedB200",
    "MI355X": "fp4sub.harness.emulated_mi355x:EmulatedMI355X",
}
MAX_INPUT_BYTES = 500_000_000
MAX_OUTPUTS = 32_000_000
MAX_FLOPS = 10**12


def is_emulated(job: Job) -> bool:
    """For want of the GPU, or because only an emulator can vary the schedule."""
    gpu = job.target.gpu
    return gpu.name in EMULATORS and (job.stress or local_gpu() != gpu)


def require_gpu(gpu: Gpu) -> None:
    if local_gpu() != gpu:
        raise MissingError(f"this needs a GPU like the {gpu.name}, and this machine has none.")


def require_testable(job: Job) -> None:
    board, gpu = job.target.board, job.target.gpu
    if job.stress and gpu != B200:
        raise InputError(f"--stress needs the B200 emulator, so it cannot test {job.target}.")
    for shape in job.shapes if is_emulated(job) else ():
        for what, amount, limit in _sizes(board, shape):
            if amount > limit:
                raise InputError(
                    f"{board.label(shape)} is too large to emulate: it has {amount:,} {what}, "
                    f"and the limit is {limit:,}. Test a smaller shape, or on a real {gpu.name}."
                )
    require("torch")
    if job.stress:
        require("sentryward")


def _sizes(board: Board, shape: Shape) -> Iterator[tuple[str, int, int]]:
    """Operands count in whole blocks of 128 rows, as their scales are stored."""
    padded = tuple(Group(m + -m % 128, n + -n % 128, k) for m, n, k in shape.groups)
    inputs = sum((m * board.a_bytes + board.products * n * board.b_bytes) * k for m, n, k in padded)
    yield "bytes of inputs", round(shape.l * inputs), MAX_INPUT_BYTES
    yield "outputs", shape.l * sum(m * n for m, n, _ in shape.groups), MAX_OUTPUTS
    yield "FLOPs", board.flops(shape._replace(groups=padded)), MAX_FLOPS
