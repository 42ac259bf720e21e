import numpy as np
import pytest

from fp4sub.emulator.forms import find_form
from fp4sub.emulator.reports import SCHEDULES, Counts, UnsupportedError
from fp4sub.kernels.tcgen05 import Tcgen05
from tests.emulator.emulation import Emulated, with_one_row
from tests.emulator.small import launch

MAGNITUDES = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
E2M1 = [*MAGNITUDES, *(-float(magnitude) for magnitude in MAGNITUDES)]


def test_every_pair_of_fp4_codes_widens_with_the_low_nibble_in_the_low_half():
    _, output = launch("widen", block=256)
    wanted = np.array([(low, high) for high in E2M1 for low in E2M1], np.float16)
    assert output == wanted.tobytes()


def test_floats_narrow_to_the_nearest_fp4_code_with_ties_to_even_and_saturate():
    values = np.arange(256, dtype=np.float32) / 32
    _, output = launch("narrow", np.stack([values, -values], 1).tobytes(), block=256)
    for value, pair in zip(values, output, strict=False):
        code = min(range(8), key=lambda code: (abs(MAGNITUDES[code] - value), code % 2))
        assert pair == code | (code | 8) << 4, value


def test_an_unknown_instruction_is_refused_by_name_and_only_when_its_kernel_is_launched():
    with pytest.raises(UnsupportedError, match=r"the instruction pmevent \(line \d+"):
        launch("unknown")
    assert not launch("synced")[0].fault


@pytest.mark.parametrize(
    "opcode",
    [
        "add.cc.u32",
        "prmt.b32.f4e",
        "cvt.rs.f16x2.f32",
        "tcgen05.mma.cta_group::1.kind::f16",
        "tcgen05.ld.sync.aligned.32x32b.x1.pack::16b.b32",
        "cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes",
    ],
)
def test_an_unknown_modifier_is_never_ignored(opcode):
    assert find_form(opcode) is None


@pytest.mark.parametrize(
    ("sizes", "reason"),
    [
        ({"grid": 0}, "a grid is from"),
        ({"block": 1025}, "from 1 to 1024 threads"),
        ({"grid": 3, "cluster": 2}, "not a multiple of the cluster"),
        ({"grid": 9, "cluster": 9}, "from 1 to 8 blocks"),
    ],
)
def test_a_launch_that_the_driver_would_refuse_is_a_fault(sizes, reason):
    fault = launch("synced", **sizes)[0].fault
    assert fault.kind == "launch" and reason in fault.message


def test_an_enormous_grid_is_refused():
    with pytest.raises(UnsupportedError, match="more than 10000000 blocks"):
        launch("synced", grid=2**31 - 1)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_fault_names_the_thread_that_meets_it(schedule):
    fault = launch("trap", grid=5, block=64, schedule=schedule)[0].fault
    assert (fault.kind, fault.kernel, fault.block, fault.warp) == ("trap", "trap", (2, 0, 0), 1)


def test_a_kernel_that_works_for_ever_is_stopped():
    assert launch("busy", seconds=0.2)[0].fault.kind == "timeout"


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_block_may_wait_for_a_later_one_that_is_resident(schedule):
    run, output = launch("flags", grid=148, schedule=schedule)
    assert not run.fault and output[:2] == b"\1\2"


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("kernel", ["straggler", "relay"])
def test_lanes_that_wait_for_others_of_their_warp_are_no_deadlock(kernel, schedule):
    run, output = launch(kernel, schedule=schedule)
    assert not run.fault and len(set(output[:32])) == 1 and output[0] != output[32]


def test_a_bulk_copy_of_ordinary_writes_needs_a_proxy_fence():
    assert launch("fenced")[1][:32] == bytes(range(32))
    assert launch("unfenced")[0].fault.kind == "missing-fence"


def test_unwritten_data_is_followed_through_local_memory_until_it_is_replaced():
    assert launch("spilled")[0].unwritten_store
    run, output = launch("spilled and replaced")
    assert not run.unwritten_store and output[:32] == bytes([7] * 32)


def test_an_expression_is_evaluated_if_it_is_constant_and_else_refused():
    assert launch("constant expression")[1][:32] == bytes(range(192, 224))
    with pytest.raises(UnsupportedError, match=r"the operand %r\d+\+4"):
        launch("register expression")


def test_each_lane_tests_its_own_phase_of_an_mbarrier():
    assert launch("two phases")[1][:32] == bytes([0, 1] * 16)


def test_an_asynchronous_store_needs_a_launch_in_clusters():
    run, output = launch("send async", grid=2, block=1, cluster=2)
    assert not run.fault and output[:2] == b"\2\1"
    assert not launch("send async", block=1, cluster=1)[0].fault
    assert launch("send async", block=1, cluster=0)[0].fault.kind == "illegal"


def test_blocks_are_dealt_in_launch_order_to_the_least_loaded_sm():
    # Blocks 148 and 149 join blocks 0 and 1.
    counts = launch("uneven", grid=150)[0].counts
    assert counts == Counts(1, 0, 128 * sum(range(1, 151)), 0, 128 * (150 + 2))


def test_counts_include_the_padding_of_mmas_and_leave_out_the_fill_of_copies():
    row = Tcgen05(cta_group=2, block_m=128, block_n=256)
    counts = Emulated("gemm", with_one_row("gemm", row)).counts("m: 20; n: 136; k: 512")
    flops = 2 * 128 * 32 * 512  # in each CTA of the pair
    scales = 2 * 128 * 512 // 16  # a block of its own weights', and the tokens' by multicast
    first, second = ((weights + tokens) * 256 + scales for weights, tokens in ((128, 16), (8, 4)))
    assert counts == Counts(1, 2 * flops, first + second, flops, first)
