import pytest

from fp4sub.emulator import proof
from fp4sub.kernels.tcgen05 import Tcgen05
from tests.emulator.emulation import Emulated, replaced, with_one_row
from tests.emulator.small import launch

ROW = Tcgen05(block_m=64, stages=2)


def proof_of(launches, k=256):
    prover = proof.Prover()
    prover.consider(launches, "a shape", k)
    (verdict,) = prover.proofs()
    return verdict


def launches_of(text, shape):
    submission = Emulated("gemm", text)
    submission.check(shape, stress=True)
    return submission.backend.launches


def test_a_race_between_lanes_that_no_schedule_shows_is_refuted_with_both_lines():
    assert proof_of(launch("synced", grid=4)[0].launches).outcome == "proved"

    run, _ = launch("unsynced", grid=4)
    verdict = proof_of(run.launches)
    assert not run.fault and verdict.outcome == "refuted"
    lines = run.launches[0].source.lines(tuple(range(1, 200)))
    places = [
        f"cuda.cu:{line.number}" for line in lines if line.text.endswith(("// read", "// written"))
    ]
    assert len(places) == 2 and all(place in verdict.detail for place in places)


def test_scalar_arguments_of_every_width_reach_sentryward():
    verdict = proof_of(launch("scalars")[0].launches)
    assert verdict.outcome == "proved", verdict.detail


def test_a_kernel_that_sentryward_cannot_take_is_said_to_be_so():
    verdict = proof_of(launch("follow data")[0].launches)
    assert verdict.outcome == "undecided" and "cannot take the kernel" in verdict.detail


def test_our_kernel_is_proved_on_a_launch_that_reuses_its_buffers():
    verdict = proof_of(launches_of(with_one_row("gemm", ROW), "m: 64; n: 128; k: 2048"), 2048)
    assert verdict.outcome == "proved" and "no buffer is reused" not in verdict.detail


@pytest.mark.parametrize(("k", "outcome"), [(256, "refuted"), (8192, "undecided")])
def test_a_race_in_our_kernel_fails_it_only_on_a_launch_that_its_host_code_made(k, outcome):
    text = replaced(with_one_row("gemm", ROW), "__syncwarp();\n    held_ =", "held_ =")
    verdict = proof_of(launches_of(text, f"m: 64; n: 128; k: {k}"), k)
    assert verdict.outcome == outcome and "potential_race" in verdict.detail


def test_a_long_launch_whose_k_is_no_argument_is_not_attempted():
    launches = launches_of(with_one_row("gemm", ROW), "m: 64; n: 128; k: 8192")
    verdict = proof_of(launches, k=12_345)
    assert verdict.outcome == "not attempted" and "shorter k" in verdict.detail
