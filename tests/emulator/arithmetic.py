"""One probe that runs scalar instructions on awkward operands."""

import random
import re
from typing import NamedTuple

import numpy as np

from tests.emulator.probes import KERNELS, Probe

LANES = 1024


class Kind(NamedTuple):
    """What a letter of a signature stands for."""

    bits: int
    exponent_bits: int = 0  # of a float
    count: int = 1


KINDS = {
    "p": Kind(1),
    "n": Kind(32),  # a small amount, such as of a shift
    "h": Kind(16),
    "r": Kind(32),
    "l": Kind(64),
    "H": Kind(16, 5),
    "X": Kind(16, 5, 2),
    "B": Kind(16, 8),
    "Y": Kind(16, 8, 2),
    "f": Kind(32, 8),
    "d": Kind(64, 11),
}
LETTERS = {"16": "h", "32": "r", "64": "l", "pred": "p"}
LETTERS |= {"f16": "H", "f16x2": "X", "bf16": "B", "bf16x2": "Y", "f32": "f", "f64": "d"}


def forms(opcodes, types, signature):
    """In a signature, the result comes first, and T is the letter of the type."""
    return [
        (f"{opcode}.{type}", signature.replace("T", LETTERS.get(type) or LETTERS[type[1:]]))
        for opcode in opcodes.split()
        for type in types.split()
    ]


SIGNED, BITS = "s16 s32 s64", "b16 b32 b64"
INTEGERS, WORDS = f"{SIGNED} u16 u32 u64", "s32 u32 s64 u64"
HALVES, ROUNDINGS = "f16 f16x2 bf16 bf16x2", ("rn", "rz", "rm", "rp")

EXACT = [
    *forms("add sub mul.lo mul.hi min max", INTEGERS, "TTT"),
    *forms("mad.lo mad.hi", WORDS, "TTTT"),
    *forms("div rem", WORDS, "TTT"),
    *forms("mul.wide", "s32 u32", "lTT"),
    *forms("mul.wide", "s16 u16", "rTT"),
    *forms("mad.wide", "s32 u32", "lTTl"),
    *forms("mad24.lo", "s32 u32", "TTTT"),
    *forms("neg abs", SIGNED, "TT"),
    *forms("and or xor", f"{BITS} pred", "TTT"),
    *forms("not mov", f"{BITS} pred", "TT"),
    *forms("mov", f"{INTEGERS} f32", "TT"),
    *forms("shl", BITS, "TTn"),
    *forms("shr", INTEGERS, "TTn"),
    *forms("shf.l.wrap shf.l.clamp shf.r.wrap shf.r.clamp", "b32", "TTTn"),
    *forms("popc clz", "b32 b64", "rT"),
    *forms("bfind bfind.shiftamt", WORDS, "rT"),
    *forms("brev cnot", "b32 b64", "TT"),
    *forms("bfe", WORDS, "TTnn"),
    *forms("bfi", "b32 b64", "TTTnn"),
    *forms("bmsk.wrap bmsk.clamp", "b32", "Tnn"),
    *forms("prmt", "b32", "TTTT"),
    *forms("dp4a.s32 dp4a.u32", "s32 u32", "TTTT"),
    ("lop3.b32 %0, %1, %2, %3, 0xb4;", "rrrr"),
    ("mov.b32 %0, {%1, %2};", "rhh"),
    ("mov.b32 {_, %0}, %1;", "hr"),
    ("mov.b64 {%0, _}, %1;", "rl"),
    ("{ .reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, %1; mov.b32 %0, {b3, b0, b2, b1}; }", "rr"),
    *forms("selp", f"{BITS} {WORDS} u16 f32", "TTTp"),
    *forms("setp.eq setp.ne", BITS, "pTT"),
    *forms("setp.eq setp.ne setp.lt setp.le setp.gt setp.ge", f"{INTEGERS} f32", "pTT"),
    *forms("setp.equ setp.ltu setp.geu setp.nan setp.num setp.ne", "f16 bf16 f32 f64", "pTT"),
    *forms("setp.lt.and setp.gt.xor", "s32 f32", "pTTp"),
    # set.gt.f32 is left out: among these others, ptxas 13.0 makes it give 1 where the ISA says 1.0.
    *forms("set.le.u32", "s32 f32", "rTT"),
    *forms("set.gt.f16x2 set.neu.u32", "f16x2", "rTT"),
    *(
        form
        for mode in ROUNDINGS
        for form in (
            *forms(f"add.{mode} mul.{mode} div.{mode}", "f32 f64", "TTT"),
            *forms(f"fma.{mode}", "f32 f64", "TTTT"),
            *forms(f"sqrt.{mode} rcp.{mode}", "f32", "TT"),
            *forms(f"cvt.{mode}.f32", "s32 u64 f64", "fT"),
            *forms(f"cvt.{mode}.f16", "s32 f32 f64", "HT"),
            *forms(f"cvt.{mode}.bf16", "f32", "BT"),
            *forms(f"cvt.{mode}i.s32 cvt.{mode}i.u32", "f16 f32", "rT"),
            *forms(f"cvt.{mode}i.f32", "f32", "TT"),
        )
    ),
    *forms("add sub mul min max", f"f32 {HALVES}", "TTT"),
    *forms("add.ftz mul.ftz min.ftz add.sat min.NaN max.NaN", "f32 f16x2", "TTT"),
    *forms("add.rn mul.rn sub.rn", "f16 f16x2", "TTT"),
    *forms("fma.rn", HALVES, "TTTT"),
    *forms("fma.rn.relu fma.rn.sat", "f16x2", "TTTT"),
    *forms("fma.rn.ftz", "f32", "TTTT"),
    *forms("neg abs", f"f32 f64 {HALVES}", "TT"),
    *forms("copysign", "f32", "TTT"),
    *forms("cvt.u64 cvt.s64", "s16 u16 s32 u32", "lT"),
    *forms("cvt.u32 cvt.s32", "s16 u16 u64 s64", "rT"),
    *forms("cvt.u16 cvt.sat.u16 cvt.sat.s8", "s32 u32 u64", "hT"),
    ("cvt.s32.s8", "rr"),
    ("cvt.u32.u8", "rr"),
    *forms("cvt.rzi.s64 cvt.rzi.u64", "f32 f64", "lT"),
    *forms("cvt.f32", "f16 bf16", "fT"),
    *forms("cvt.ftz.f32 cvt.sat.f32", "f32", "fT"),
    *forms("cvt.f64", "f16 f32", "dT"),
    *forms("cvt.rn.f16x2 cvt.rz.f16x2 cvt.rn.relu.f16x2 cvt.rn.satfinite.f16x2", "f32", "XTT"),
    *forms("cvt.rn.bf16x2", "f32", "YTT"),
    *(
        form
        for fp8 in ("e4m3x2", "e5m2x2")
        for form in (
            (f"cvt.rn.f16x2.{fp8}", "Xh"),
            (f"cvt.rn.satfinite.{fp8}.f32", "hff"),
            (f"cvt.rn.satfinite.relu.{fp8}.f32", "hff"),
            (f"cvt.rn.satfinite.{fp8}.f16x2", "hX"),
        )
    ),
]
APPROXIMATE = [
    *forms("ex2.approx ex2.approx.ftz rcp.approx rcp.approx.ftz tanh.approx", "f32", "TT"),
    *forms("sqrt.approx.ftz rsqrt.approx.ftz", "f32", "TT"),
    *forms("div.approx div.approx.ftz div.full", "f32", "TTT"),
]
CASES = list(dict.fromkeys(EXACT)) + APPROXIMATE


def _column(letter, rng):
    kind = KINDS[letter]
    if letter in "pn":
        return [rng.randrange(2 if letter == "p" else 70) for _ in range(LANES)]
    if letter == "h":  # every byte in both halves, for the conversions from 8 bits
        low, high = rng.sample(range(256), 256), rng.sample(range(256), 256)
        pairs = [a | b << 8 for a, b in zip(low, high, strict=True)]
        return pairs + [_element(kind, rng) for _ in range(LANES - 256)]
    return [
        sum(_element(kind, rng) << part * kind.bits for part in range(kind.count))
        for _ in range(LANES)
    ]


def _element(kind, rng):
    top = 1 << kind.bits - 1
    if not kind.exponent_bits:
        value = rng.choice([0, 1, top, rng.getrandbits(7), *[rng.getrandbits(kind.bits)] * 4])
        return (value ^ rng.choice([0, -1])) % (2 * top)
    width, ones = kind.bits - 1 - kind.exponent_bits, (1 << kind.exponent_bits) - 1
    near_one = ones // 2 + rng.randint(-15, 16)
    exponent = rng.choice([0, 1, ones - 1, ones, rng.randrange(ones), *[near_one] * 11])
    # Few leading bits make for ties.
    leading = rng.choice([0, 2, 4, min(width, 11), width, width])
    return rng.choice([0, top]) | exponent << width | rng.getrandbits(leading) << width - leading


def operands():
    """By letter, position and lane."""
    rng = random.Random(2)
    return np.array([[_column(letter, rng) for _ in range(4)] for letter in KINDS], np.uint64)


def _statement(index, text, signature):
    types = {1: "u32", 16: "u16", 32: "u32", 64: "u64"}
    holders = [types[KINDS[letter].bits * KINDS[letter].count] for letter in signature]
    constraints = [{"u16": "h", "u32": "r", "u64": "l"}[holder] for holder in holders]
    names = [f"p{i}" if letter == "p" else f"%{i}" for i, letter in enumerate(signature)]
    if "%" not in text:
        before = "".join(f"setp.ne.u32 {n}, %{n[1]}, 0; " for n in names[1:] if n[0] == "p")
        after = "selp.u32 %0, 1, 0, p0;" if names[0] == "p0" else ""
        text = f"{{ .reg .pred p<5>; {before}{text} {', '.join(names)}; {after} }}"
    inputs = [
        f"{holder}(in[{(list(KINDS).index(letter) * 4 + position) * LANES}])"
        for position, (letter, holder) in enumerate(zip(signature[1:], holders[1:], strict=True))
    ]
    if re.search(r"(div|rem)\.[su]", text):  # dividing by 0 or -1 can be unspecified
        inputs[1] = f"({inputs[1]} + 1 < 2 ? 3 : {inputs[1]})"
    bound = ", ".join(f'"{c}"({value})' for c, value in zip(constraints[1:], inputs, strict=True))
    assembly = f'asm volatile("{text}" : "={constraints[0]}"(result) : {bound})'
    return f"  {{ {holders[0]} result; {assembly}; out[{index * LANES}] = result; }}\n"


def source():
    return (
        (KERNELS / "probe.cuh").read_text()
        + "__global__ void arithmetic(const u64* __restrict__ in, u64* __restrict__ out) {\n"
        + "  in += blockIdx.x * 128 + threadIdx.x, out += blockIdx.x * 128 + threadIdx.x;\n"
        + "".join(_statement(index, *case) for index, case in enumerate(CASES))
        + "}\nvoid launch(const char*, const int*, u8* in, u8* out) {\n"
        + f"  arithmetic<<<{LANES // 128}, 128>>>((u64*)in, (u64*)out);\n}}\n"
    )


def probe():
    return Probe("arithmetic", bytes(256) + operands().tobytes(), len(CASES) * LANES * 8)


def results(output):
    """By form. The ISA leaves a NaN's payload open, so all are made the same."""
    table = np.frombuffer(output, np.uint64).reshape(len(CASES), LANES).copy()
    for row, (_, signature) in zip(table, CASES, strict=True):
        bits, exponent_bits, count = KINDS[signature[0]]
        magnitude = (1 << bits - 1) - 1
        infinity = magnitude ^ magnitude >> exponent_bits
        for shift in range(0, bits * count, bits) if exponent_bits else ():
            row[row >> shift & magnitude > infinity] |= (1 << bits) - 1 << shift
    return {text: row for (text, _), row in zip(CASES, table, strict=True)}
