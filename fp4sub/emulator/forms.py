"""Every instruction form that the emulator runs. Anything else is refused by name."""

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from fp4sub.emulator import rewrites
from fp4sub.emulator.rewrites import Op, Ops, access, nothing

INTEGER = "b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64"
FLOAT = "f16 f16x2 bf16 bf16x2 f32 f32x2 f64"
ANY_TYPE = f"{INTEGER} {FLOAT} b128 pred"
NARROW = "e5m2x2 e4m3x2 e3m2x2 e2m3x2 e2m1x2"
ROUNDED = f"{FLOAT} rn rz rm rp ftz sat"
APPROXIMATE = f"{ROUNDED} approx full"
RELATION = "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor"
SHARED = "shared shared::cta shared::cluster"
SPACE = f"{SHARED} global local const param"
ORDER = "weak volatile relaxed acquire release acq_rel sc cta cluster gpu sys"
CACHE = (
    "nc ca cg cs lu cv wb wt L2::cache_hint L2::64B L2::128B L2::256B L1::no_allocate "
    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
    "L2::evict_normal L2::evict_first L2::evict_last"
)
TARGET = "L1 L2 tensormap"  # of a prefetch
VECTOR = "v2 v4 v8"
REDUCTION = "add min max and or xor inc dec exch cas noftz"
ACCESS = f"{ANY_TYPE} {SPACE} {ORDER} {CACHE} {VECTOR}"
MBARRIER = f"{SHARED} {ORDER} b64"
ARRIVAL = f"{MBARRIER} noComplete"
GROUP = "cta_group::1 cta_group::2"
ALIGNED = f"{GROUP} {SHARED} sync aligned b32"
COPY = f"{SHARED} global L2::cache_hint multicast::cluster {GROUP}"
STORE = f"{COPY} reduce {REDUCTION}"
TENSOR = "tile 1d 2d 3d 4d 5d"
MAP_FIELDS = "global_address|global_dim|global_stride|box_dim"
SIGNALLED = "mbarrier::complete_tx::bytes"
MATRICES = "m8n8 x1 x2 x4 trans shared shared::cta b16"
REPEATS = "x1 x2 x4 x8 x16 x32 x64 x128 b32"
TMEM_SHAPES = "32x32b|16x64b|16x128b|16x256b"

WHOLE_WARP, LAST_OPERAND = "whole warp", "last operand"


class Form(NamedTuple):
    """Matches an opcode that has all the words of `name`, and besides only some of `options`.

    A word may be a choice, as in `mul.lo|hi`. In `handler`, {0} is then the first word as chosen.
    """

    name: str
    options: str = ""
    handler: str = ""  # in runtime/instructions; by default, the name
    rewrite: Callable[[Op], Ops] | None = None
    has_result: bool = True
    moved: int = 0  # how many leading inputs are only moved about, which keeps poison exact
    members: str | None = None  # which lanes must execute it together


_effect = partial(Form, has_result=False)

ARITHMETIC = [
    Form("mov", ANY_TYPE, rewrite=rewrites.move),
    Form("selp", ANY_TYPE, moved=2),
    Form("add|sub|div|rem|neg|abs|min|max|dp4a|cnot|popc|clz|bfind|lop3", INTEGER),
    Form("bfind.shiftamt", INTEGER),
    Form("mul.lo|hi|wide", INTEGER),
    Form("mad.lo", INTEGER),
    Form("xor|not", f"{INTEGER} pred"),
    Form("and", f"{INTEGER} pred", rewrite=rewrites.masking),
    Form("or", f"{INTEGER} pred", moved=2),
    Form("shl|shr|bfe|brev", INTEGER, moved=1),
    Form("bfi|prmt", "b32 b64 wrap clamp", moved=2),
    Form("shf.l|r", "b32 b64 wrap clamp", moved=2),
    Form("mad.hi|wide", INTEGER, rewrite=rewrites.multiply_then_add),
    Form("mul24|mad24.lo", INTEGER, rewrite=rewrites.multiply_24),
    Form("bmsk", "b32 wrap clamp", rewrite=rewrites.bit_mask),
    Form("setp", f"{INTEGER} {RELATION}", rewrite=rewrites.compare),
    Form("setp", f"{FLOAT} {RELATION} ftz", "float.setp", rewrites.compare),
    Form("set", f"{ANY_TYPE} {RELATION} ftz", rewrite=rewrites.compare_to_value),
    Form("add|sub", ROUNDED, "float.{0}", rewrites.mixed_precision),
    Form("fma.rn.f16x2"),
    Form("fma|mad", f"{ROUNDED} relu", "float.fma", rewrites.mixed_precision),
    Form("min|max", f"{FLOAT} ftz NaN", "float.{0}", rewrites.extreme_of_several),
    Form("div.approx", APPROXIMATE, "float.div.approx"),
    Form("mul|div|neg|abs|copysign|rcp|sqrt|rsqrt|ex2|lg2|sin|cos|tanh", APPROXIMATE, "float.{0}"),
    Form("cvt.bf16x2.ue8m0x2", "rn", "cvt.ue8m0x2"),
    Form(
        "cvt",
        f"{INTEGER} {ROUNDED} {NARROW} rni rzi rmi rpi relu satfinite",
        rewrite=rewrites.convert,
    ),
]

MEMORY = [
    Form("ld|ldu", ACCESS, "ld", access),
    _effect(f"st.async.{SIGNALLED}", f"{INTEGER} {FLOAT} {SHARED} {ORDER} {VECTOR}", "st.async"),
    _effect("st", ACCESS, rewrite=access),
    Form("atom", f"{ACCESS.replace('b128', '')} {REDUCTION}", rewrite=access),
    _effect("red", f"{ACCESS} {REDUCTION}", "atom", access),
    Form("ldmatrix.sync.aligned", MATRICES, "ldmatrix", members=WHOLE_WARP),
    _effect("stmatrix.sync.aligned", MATRICES, "stmatrix", members=WHOLE_WARP),
    Form("cvta.to", f"{SPACE} u32 u64"),
    Form("cvta|mapa|getctarank", f"{SPACE} u32 u64"),
    Form("isspacep", f"{SHARED} global local"),
    _effect("fence.proxy.async", f"{SHARED} global"),
    _effect("fence.proxy.tensormap::generic", ORDER, rewrite=nothing),
    _effect("fence", f"{ORDER} mbarrier_init", rewrite=nothing),
    _effect("membar", "cta gl sys", rewrite=nothing),
    _effect("prefetch|prefetchu|applypriority", f"{SPACE} {CACHE} {TARGET}", rewrite=nothing),
    Form("createpolicy", f"{CACHE} L2::evict_unchanged fractional b64", rewrite=rewrites.zero),
]

CONTROL = [
    _effect("exit|trap"),
    _effect("nanosleep", "u32", rewrite=nothing),
    _effect("griddepcontrol", "launch_dependents wait", rewrite=nothing),
    _effect("setmaxnreg.sync.aligned", "inc dec u32", rewrite=nothing),
    Form("shfl.sync.up|down|bfly|idx", "b32", "shfl.{2}", moved=1, members=LAST_OPERAND),
    Form("vote.sync.all|any|uni|ballot", "pred b32 b64", "vote.{2}", members=LAST_OPERAND),
    Form("match.any.sync", "pred b32 b64", "match.any", members=LAST_OPERAND),
    Form("elect.sync", "pred b32 b64", "elect", members=LAST_OPERAND),
    Form("redux.sync", f"{INTEGER} {REDUCTION}", "redux", members=LAST_OPERAND),
    Form("activemask", "b32"),
    Form(
        "mma.sync.aligned.row.col.f32.f16|bf16",
        "m16n8k8 m16n8k16",
        "mma",
        rewrites.warp_mma,
        members=WHOLE_WARP,
    ),
]

BARRIERS = [
    _effect("barrier.warp.sync", handler="bar.warp"),
    _effect("barrier.cluster.arrive|wait", f"{ORDER} aligned", "cluster.{2}"),
    _effect("barrier.sync", "cta aligned", "bar.sync", rewrites.named_barrier),
    _effect("barrier.arrive", "cta aligned", "bar.arrive", members=WHOLE_WARP),
    Form("barrier.red", "cta aligned popc and or u32 pred", "bar.sync", rewrites.named_barrier),
    _effect("mbarrier.init|inval|expect_tx|complete_tx", MBARRIER, rewrite=rewrites.with_count),
    Form("mbarrier.arrive|arrive_drop", ARRIVAL, rewrite=rewrites.with_count),
    Form("mbarrier.arrive|arrive_drop.expect_tx", ARRIVAL, rewrite=rewrites.with_count),
    Form("mbarrier.try_wait|test_wait", f"{MBARRIER} parity", "mbarrier.wait"),
]

COPIES = [
    _effect("cp.async.commit_group", "bulk", "commit_group"),
    _effect("cp.async.wait_group", "bulk read", "wait_group"),
    _effect("cp.async.wait_all", rewrite=rewrites.wait_for_all),
    _effect("cp.async.global", f"{SHARED} {CACHE}", "cp.async", rewrites.small_copy),
    _effect("cp.async.bulk.prefetch.L2", f"{COPY} tensor {TENSOR}", rewrite=nothing),
    _effect(f"cp.async.bulk.global.{SIGNALLED}", COPY, "bulk.load", access),
    _effect(f"cp.async.bulk.{SIGNALLED}", SHARED, "bulk.between_ctas"),
    _effect(f"cp.async.bulk.tensor.{SIGNALLED}", f"{COPY} {TENSOR}", "tensor.load", access),
    _effect("cp.async.bulk.bulk_group", f"{STORE} {INTEGER} {FLOAT}", "bulk.store", access),
    _effect("cp.async.bulk.tensor.bulk_group", f"{STORE} {TENSOR}", "tensor.store", access),
    _effect(f"tensormap.replace.tile.{MAP_FIELDS}", f"{SPACE} b1024 b32 b64", "tensormap.{3}"),
    _effect(
        "tensormap.cp_fenceproxy",
        f"{SPACE} {ORDER} tensormap::generic sync aligned",
        members=WHOLE_WARP,
    ),
]

TCGEN05 = [
    _effect("tcgen05.alloc|dealloc|relinquish_alloc_permit|wait::ld", ALIGNED, members=WHOLE_WARP),
    _effect("tcgen05.wait::st.sync.aligned", rewrite=nothing),
    _effect("tcgen05.fence::before_thread_sync", rewrite=nothing),
    _effect("tcgen05.fence::after_thread_sync", handler="tcgen05.fence"),
    _effect("tcgen05.cp.32x128b|128x128b|128x256b", f"{GROUP} warpx4"),
    _effect("tcgen05.commit", f"{GROUP} {SHARED} mbarrier::arrive::one multicast::cluster b64"),
    Form(f"tcgen05.ld.{TMEM_SHAPES}", f"sync aligned {REPEATS}", members=WHOLE_WARP),
    _effect(f"tcgen05.st.{TMEM_SHAPES}", f"sync aligned {REPEATS}", members=WHOLE_WARP),
    _effect(
        "tcgen05.mma.block_scale",
        f"{GROUP} kind::mxf4nvf4 kind::mxf4 block16 block32 scale_vec::2X scale_vec::4X "
        "collector::a::fill collector::a::use collector::a::lastuse collector::a::discard",
        "tcgen05.mma",
        rewrites.mma,
    ),
]


_CHOSEN = [
    (words, form)
    for form in ARITHMETIC + MEMORY + CONTROL + BARRIERS + COPIES + TCGEN05
    for words in product(*(word.split("|") for word in form.name.split(".")))
]


@cache
def find_form(opcode: str) -> Form | None:
    """With its handler spelt out."""
    given = re.sub(r"^bar\.", "barrier.", opcode).split(".")  # PTX has both spellings
    for words, form in _CHOSEN:
        if words[0] == given[0] and set(words) <= set(given) <= {*words, *form.options.split()}:
            return form._replace(handler=form.handler.format(*words) or ".".join(words))
    return None
