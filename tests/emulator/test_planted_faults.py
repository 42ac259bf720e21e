"""Each fault is planted in our own kernel, by one substitution, and has to be named and placed."""

import re
from dataclasses import replace
from typing import NamedTuple

import pytest

from fp4sub.kernels.tcgen05 import Tcgen05
from tests.emulator.emulation import Emulated, replaced, shipped, with_one_row

# One pair of CTAs walks several ragged tiles, each of more steps than there are stages.
PAIR = Tcgen05(cta_group=2, block_m=128, block_n=256, stages=2, max_groups=2, max_ctas=2)
SPLIT = replace(PAIR, split_k=2, max_ctas=4)
SHAPE = "m: [200, 72]; n: 264; k: 768"


class Plant(NamedTuple):
    old: str
    new: str
    kind: str
    message: str  # a regular expression
    line: str  # in one of the source lines that the report names
    row: Tcgen05 = PAIR


EXPECT = "arrive_expect_tx(K::cta_group * bytes"
ARRIVALS = "init_all(shared.tmem_empty, K::cta_group * K::kEpilogueWarps"
COMMIT = "commit(shared_.pipeline.empty[stage_.codes.slot]);"
FIRST_BARRIER = "exist.\n  sync_cluster<Place<K>::kClusterSize>();"
LAST_BARRIER = "sync_cluster<Place<K>::kClusterSize>();\n  if (warp == K::kMmaWarp) {"
LAUNCH = "{grid, K::kThreads, kLaunchBytes"
STORE = "*reinterpret_cast<uint4*>(destination_"

PLANTS = {
    "too many bytes expected": Plant(
        EXPECT,
        f"{EXPECT} + 16",
        "deadlock",
        "phase 0, with 0 of 1 arrivals .* 16 bytes missing",
        "wait",
    ),
    "too many arrivals expected": Plant(
        ARRIVALS, f"{ARRIVALS} + 1", "deadlock", "warp 5 .* 1 of 9 arrivals missing", "wait"
    ),
    "a barrier that nobody initialises": Plant(
        "init_all(product, 1);", ";", "barrier", "not initialised|never initialised", "wait"
    ),
    "the wrong phase": Plant(
        "wait(phase ^ 1)", "wait(phase)", "deadlock", "warp 4 waits .* for parity 0", "wait"
    ),
    "a named barrier for too many": Plant(
        "(K::kEpilogueWarps + 1) * kWarpSize",
        "K::kThreads",
        "deadlock",
        "on barrier 1, with 32 of 192 threads missing",
        "wait",
    ),
    "a loop without end": Plant(
        "Producer<K> producer(",
        "while (*(volatile uint32_t*)&shared.tensor_memory != 7) {} Producer<K> producer(",
        "deadlock",
        "warp 4 loops at",
        "tensor_memory != 7",
    ),
    "a stage refilled without a wait": Plant(
        " ring_.wait_empty(pipeline_.empty);",
        "",
        "in-flight",
        "write of shared address .* is still writing it",
        "load_codes",
    ),
    "a stage released before its MMAs finish": Plant(
        COMMIT,
        "for (int r : {0, 1}) shared_.pipeline.empty[stage_.codes.slot].arrive_in(r);",
        "in-flight",
        "write of shared address .* is still reading it",
        "load_codes",
    ),
    "an MMA before its operands arrive": Plant(
        "stage.codes.wait_full(shared_.pipeline.full);",
        "",
        "in-flight",
        "read of shared address .* is still writing it",
        "tcgen05_cp_atom",
    ),
    "an accumulator read before its MMAs finish": Plant(
        "commit(shared_.tmem_full[product][set_]);",
        "for (int r : {0, 1}) shared_.tmem_full[product][set_].arrive_in(r);",
        "in-flight",
        "read of tensor memory column 0",
        "tcgen05_ld",
    ),
    "partial sums read before they arrive": Plant(
        "owned * sizeof(inbox_.partials[0])",
        "0",
        "in-flight",
        "read of shared address",
        "collect",
        SPLIT,
    ),
    "no wait::ld": Plant(
        "    tcgen05_wait_ld();", "", "missing-wait", "no tcgen05.wait::ld", "tcgen05_mma"
    ),
    "no fence before ld": Plant(
        "    tcgen05_fence_after_thread_sync();\n  }\n\n  DEVICE Subtile<K::swap> load",
        "  }\n\n  DEVICE Subtile<K::swap> load",
        "missing-fence",
        "no tcgen05.fence::after_thread_sync",
        "tcgen05_ld",
    ),
    "tensor memory not freed": Plant(
        "tcgen05_dealloc<K::cta_group>(shared.tensor_memory);",
        "",
        "leak",
        "512 columns",
        "tcgen05_alloc",
    ),
    "an allocation of 384 columns": Plant(
        '"r"(kTensorColumns)', '"r"(384 * gridDim.y)', "illegal", "power of two", "tcgen05_alloc"
    ),
    "an accumulator past tensor memory": Plant(
        "return base + set *", "return base + 400 + set *", "out-of-bounds", "400 to 527", "_mma"
    ),
    "scales in an odd column": Plant(
        "columns + (Side::", "columns + 1 + (Side::", "misaligned", "scales' column", "tcgen05_mma"
    ),
    "a matrix descriptor without its version": Plant(
        "uint64_t{1} << 46", "0", "descriptor", "bits 46 to 48", "tcgen05_cp_atom"
    ),
    "an N that a pair cannot have": Plant(
        "(n / 8) << 17", "(n / 8 - 1) << 17", "descriptor", "multiple of 16", "tcgen05_mma"
    ),
    "an accumulator never cleared": Plant(
        "step > 0 || mma > 0", "true", "unwritten", "nothing had written", "destination_"
    ),
    "a store past the last row": Plant(
        "token < tokens_left_ && ", "", "out-of-bounds", "of a global allocation", "destination_"
    ),
    "a misaligned store": Plant(
        STORE, f"{STORE} + 4", "misaligned", "not a multiple of 16", "destination_"
    ),
    "too little shared memory": Plant(
        LAUNCH, "{grid, K::kThreads, 16384", "out-of-bounds", "at shared address", "init"
    ),
}

# The default schedule lets these pass.
RACES = {
    "no cluster barrier after init": Plant(
        FIRST_BARRIER, "exist.\n  __syncthreads();", "cluster", "may not have started", "load_"
    ),
    "no cluster barrier before leaving": Plant(
        LAST_BARRIER,
        "__syncthreads();\n  if (warp == K::kMmaWarp) {",
        "out-of-bounds",
        "not allocated, or freed",
        "tcgen05_ld",
    ),
}


def planted(old, new, row=PAIR):
    return Emulated("grouped-gemm", replaced(with_one_row("grouped-gemm", row), old, new))


def assert_reported(verdict, plant, submission):
    assert verdict and verdict.fault, verdict
    fault, lines = verdict.fault, submission.path.read_text().split("\n")
    assert fault.kind == plant.kind and re.search(plant.message, fault.message), str(fault)
    assert any(plant.line in line.text for line in fault.source), str(fault)
    assert all(lines[line.number - 1].strip() == line.text for line in fault.source)
    assert f"block {fault.block}, warp {fault.warp}" in verdict.failure
    assert fault.block[0] < plant.row.cluster_size and 0 <= fault.warp < 6


@pytest.mark.parametrize("row", [PAIR, SPLIT])
def test_the_kernel_passes_with_nothing_planted(row):
    Emulated("grouped-gemm", with_one_row("grouped-gemm", row)).check(SHAPE, stress=True)


@pytest.mark.parametrize("name", PLANTS)
def test_a_fault_is_named_with_its_line_block_and_warp(name):
    plant = PLANTS[name]
    submission = planted(plant.old, plant.new, plant.row)
    assert_reported(submission.failure(SHAPE), plant, submission)


@pytest.mark.parametrize("name", RACES)
def test_a_race_shows_only_under_stress(name):
    plant = RACES[name]
    submission = planted(plant.old, plant.new, plant.row)
    submission.check(SHAPE)
    verdict = submission.failure(SHAPE, stress=True)
    assert_reported(verdict, plant, submission)
    assert f"under the {verdict.schedule} schedule" in verdict.failure


def test_a_swizzle_that_the_mma_does_not_expect_gives_wrong_values_and_a_map():
    verdict = planted("? CU_TENSOR_MAP_SWIZZLE_128B", "? CU_TENSOR_MAP_SWIZZLE_NONE").failure(SHAPE)
    assert re.match(r"group 0: [\d,]+ of 52,800 values are wrong. The worst", verdict.failure)
    assert "####" in verdict.failure and not verdict.fault


def test_a_launch_past_the_limit_on_shared_memory_is_refused():
    verdict = planted(LAUNCH, f"{LAUNCH} + 16").failure(SHAPE)
    assert verdict.fault.kind == "launch"
    assert "cudaFuncAttributeMaxDynamicSharedMemorySize" in verdict.failure
    shipped("gemv").check("m: 8; k: 64")  # the error does not outlive the call


def test_a_refused_tensor_map_comes_with_the_reason_that_the_driver_withholds():
    verdict = planted("{kRowBytes, box_rows(rows), 1}", "{kRowBytes, 257, 1}").failure(SHAPE)
    assert "the driver refused a tensor map" in verdict.failure
    assert "boxDim[1] is 257, not from 1 to 256" in verdict.failure
