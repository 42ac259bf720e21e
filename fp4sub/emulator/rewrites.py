"""Instructions that the runtime has no handler for, rewritten in terms of those that it has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fp4sub.emulator.ptx import is_literal
from fp4sub.emulator.reports import UnsupportedError

SINK = "_"
TEMPORARIES = T0, T1, T2, T3 = "%temporary0", "%temporary1", "%temporary2", "%temporary3"
_TYPE = re.compile(r"pred|[bsu]\d+|b?f\d+(x2)?|u?e\dm\dx2")


@dataclass
class Op:
    """An instruction of the runtime. runtime/kernel.h describes the fields."""

    handler: str
    modifiers: list[str]
    outputs: list[str]
    inputs: list[str]
    moved: int = 0
    members: str | None = None
    target: str | None = None
    guard: str | None = None
    lines: tuple[int, ...] = ()

    @property
    def types(self) -> list[str]:
        return [modifier for modifier in self.modifiers if _TYPE.fullmatch(modifier)]

    def retyped(self, *types: str) -> list[str]:
        return [modifier for modifier in self.modifiers if modifier not in self.types] + [*types]


Ops = Iterator[Op]


def nothing(op: Op) -> Ops:
    """For hints, and for fences that order what is already in order here."""
    yield from ()


def zero(op: Op) -> Ops:
    yield Op("mov", [], op.outputs, ["0"])


def move(op: Op) -> Ops:
    if op.inputs[0] in ("%clock", "%clock64", "%globaltimer", "%globaltimer_lo"):
        yield Op("clock", [], op.outputs, [])
    elif len(op.inputs) == len(op.outputs):
        for output, source in zip(op.outputs, op.inputs, strict=True):
            yield Op("mov", op.modifiers, [output], [source], moved=1)
    else:
        handler = "pack" if len(op.outputs) == 1 else "unpack"
        yield replace(op, handler=handler, moved=len(op.inputs))


def masking(op: Op) -> Ops:
    """`and` with a constant only moves bits."""
    yield replace(op, moved=int(is_literal(op.inputs[1])))


def multiply_then_add(op: Op) -> Ops:
    (kind,) = op.types
    wide = "wide" in op.modifiers
    yield Op("mul.wide" if wide else "mul.hi", [kind], [T0], op.inputs[:2])
    yield Op("add", [f"{kind[0]}{int(kind[1:]) * (1 + wide)}"], op.outputs, [T0, op.inputs[2]])


def multiply_24(op: Op) -> Ops:
    for temporary, factor in zip((T0, T1), op.inputs, strict=False):
        yield Op("bfe", op.types, [temporary], [factor, "0", "24"])
    yield Op("mad.lo", op.types, op.outputs, [T0, T1, *op.inputs[2:], "0"][:3])


def bit_mask(op: Op) -> Ops:
    for temporary, amount in zip((T0, T1), op.inputs, strict=True):
        limit = ("min", "32") if "clamp" in op.modifiers else ("and", "31")
        yield Op(limit[0], ["u32"], [temporary], [amount, limit[1]])
    yield Op("bfi", ["b32"], op.outputs, ["-1", "0", T0, T1])


def mixed_precision(op: Op) -> Ops:
    """In add.f32.f16 and its kin, every input but the last is a half."""
    if len(op.types) == 1:
        yield op
        return
    halves = op.inputs[:-1]
    for temporary, half in zip(TEMPORARIES, halves, strict=False):
        yield Op("cvt.float", op.types, [temporary], [half])
    inputs = [*TEMPORARIES[: len(halves)], op.inputs[-1]]
    yield replace(op, modifiers=op.retyped("f32"), inputs=inputs)


def extreme_of_several(op: Op) -> Ops:
    if len(op.inputs) == 3:
        yield replace(op, outputs=[T0], inputs=op.inputs[:2])
        op = replace(op, inputs=[T0, op.inputs[2]])
    yield op


def compare(op: Op) -> Ops:
    """setp p|q, a, b, c: q is the opposite of p, or of a packed type the upper half's result."""
    logic = next((word for word in op.modifiers if word in ("and", "or", "xor")), None)
    packed = op.types[0].endswith("x2")
    if not logic and len(op.outputs) == 1 + packed:
        yield op
        return
    yield replace(op, outputs=[T0, T1][: 1 + packed], inputs=op.inputs[:2])
    if not packed:
        yield Op("not", ["pred"], [T1], [T0])
    yield Op("mov", [], [T2], [op.inputs[2] if logic else "0"])
    for output, result in zip(op.outputs, (T0, T1), strict=False):
        yield Op(logic or "or", ["pred"], [output], [result, T2])


def compare_to_value(op: Op) -> Ops:
    """set d, a, b: one for a floating-point d, and all bits for an integer."""
    to, source = op.types
    ones = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}
    packed = source.endswith("x2")
    true = str(ones.get(to.removesuffix("x2"), -1))
    handler = "float.setp" if "f" in source else "setp"
    results = [T0, T1][: 1 + packed]
    yield from compare(Op(handler, op.retyped(source), results, op.inputs))
    for result in results:
        yield Op("selp", ["b32"], [result], [true, "0", result])
    yield Op("pack", ["b32"], op.outputs, results)


def convert(op: Op) -> Ops:
    to, source = op.types
    floats = [not re.fullmatch(r"[su]\d+", kind) for kind in op.types]
    if len(op.inputs) == 2:  # two f32, of which the first goes in the upper half
        for temporary, value in zip((T1, T0), op.inputs, strict=True):
            yield Op("cvt.float", op.modifiers, [temporary], [value])
        bits = {"f16x2": 32, "bf16x2": 32, "e2m1x2": 8}.get(to, 16)
        yield Op("pack", [f"b{bits}"], op.outputs, [T0, T1], moved=2)
    elif not any(floats) and "sat" not in op.modifiers:
        yield replace(op, handler="cvt.integer", moved=1)
    elif (to, source) == ("f16x2", "e2m1x2") and "relu" not in op.modifiers:
        yield replace(op, handler="cvt.e2m1x2")
    elif all(floats) and not {"f64", "rni", "rzi", "rmi", "rpi"} & set(op.modifiers):
        yield replace(op, handler="cvt.float")
    else:
        yield op


def access(op: Op) -> Ops:
    """Drops the cache policy, and reads .b128 as two .b64."""
    inputs = op.inputs[:-1] if "L2::cache_hint" in op.modifiers else op.inputs
    modifiers = op.retyped("b64") if op.types == ["b128"] else op.modifiers
    yield replace(op, modifiers=modifiers, inputs=inputs)


def small_copy(op: Op) -> Ops:
    """The fourth operand is how many bytes to read, or a predicate that says to read none."""
    (op,) = access(op)
    *operands, last = op.inputs
    if len(op.inputs) == 5:
        operands.append(last)
    elif "ignore-src" in op.modifiers:
        yield Op("selp", ["b32"], [T0], ["0", operands[-1], last])
        last = T0
    yield replace(op, inputs=[*operands, last])


def named_barrier(op: Op) -> Ops:
    """The runtime always takes an id and a count, and counts votes."""
    votes = op.inputs[-1:] if op.outputs else []
    operands = [*op.inputs[: len(op.inputs) - len(votes)], "0"][:2]
    if "and" in op.modifiers:
        yield Op("not", ["pred"], [T0], votes)
        votes = [T0]
    yield replace(op, inputs=operands + votes)
    if op.types == ["pred"]:
        relation = "eq" if "and" in op.modifiers else "ne"
        yield Op("setp", [relation, "u32"], op.outputs, [op.outputs[0], "0"])


def with_count(op: Op) -> Ops:
    yield replace(op, inputs=[*op.inputs, "1"][:3])


def wait_for_all(op: Op) -> Ops:
    yield Op("commit_group", [], [], [])
    yield Op("wait_group", [], [], ["0"])


def warp_mma(op: Op) -> Ops:
    """The types are those of D, A, B and C."""
    d, a, _, c = op.types
    if d != "f32" or c != "f32":
        raise UnsupportedError("mma.sync that accumulates in halves")
    yield replace(op, modifiers=op.retyped(d, a))


def mma(op: Op) -> Ops:
    if len(op.inputs) != 10:
        raise UnsupportedError("tcgen05.mma with A in tensor memory")
    yield op
