"""Give a lowered kernel its registers and addresses, and write the runtime's listing of it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from fp4sub.emulator.lowering import Lowering
from fp4sub.emulator.ptx import Module, Variable, is_literal, literal_bits
from fp4sub.emulator.reports import UnsupportedError
from fp4sub.emulator.rewrites import SINK, TEMPORARIES, Op

RESERVED_SHARED_BYTES = 1024
MAX_THREADS = 1024

# The special registers of runtime/machine.cpp.
_SPECIAL = re.compile(
    r"(%(?:n?tid|n?ctaid|n?clusterid|cluster_n?ctaid))\.([xyz])"
    r"|%(?:laneid|warpid|n?smid|cluster_n?ctarank|dynamic_smem_size|lanemask_(?:eq|lt|le|ge|gt))"
)
_DECLARED = re.compile(r"[\w$%]+#[\w$]+'?")  # a register, as ptx.py qualifies it
_ORDERED = {"volatile", "acquire", "relaxed"}


class Program(NamedTuple):
    name: str
    listing: bytes
    lines: list[tuple[int, ...]]  # of each instruction
    parameters: list[tuple[int, int]]  # address and size


def translate(module: Module, name: str, number: int, locate: Callable[[Variable], int]) -> Program:
    """`locate` gives the address of a variable in global memory, or of a kernel's parameter."""
    kernel = module.function(name)
    lowering = Lowering(module, kernel)
    ops: list[Op] = []
    labels = {}
    for item in lowering.code:
        if isinstance(item, str):
            labels[item] = len(ops)
        else:
            ops.append(item)

    used = dict.fromkeys(atom.partition("+")[0] for op in ops for atom in op.inputs)
    layout = _Layout({key: v for key, v in lowering.variables.items() if key in used}, locate)
    parameters = [(locate(variable), variable.size) for variable in kernel.parameters]
    for variable, (address, _) in zip(kernel.parameters, parameters, strict=True):
        layout.addresses[variable.name] = "number", address
    registers = _Registers(ops, set(labels.values()), layout)

    instructions = []
    for index, op in enumerate(ops):
        is_double = op.types[-1:] == ["f64"]
        fields = (
            index,
            op.handler,
            _list(op.modifiers),
            _list(map(registers.slot, op.outputs)),
            _list(registers.slot(atom, is_double) for atom in op.inputs),
            registers.slot(op.guard.lstrip("!")) if op.guard else -1,
            int(bool(op.guard and op.guard.startswith("!"))),
            registers.slot(op.members) if op.members else -1,
            op.moved,
            labels[op.target] if op.target else -1,
        )
        instructions.append("\n" + " ".join(map(str, fields)))

    def size(directive: str) -> list[int]:
        given = kernel.directives.get(directive)
        return [*given, 1, 1][:3] if given else [0, 0, 0]

    x, y, z = size("maxntid")
    header = (
        number,
        registers.count,
        layout.local_bytes,
        layout.static_shared_bytes,
        layout.dynamic_shared_offset,
        x * y * z or MAX_THREADS,
        *size("reqntid"),
        *size("reqnctapercluster"),
        int(any(map(_talks_to_other_blocks, ops))),
        _list(f"{address} {length}" for address, length in parameters),
        _list(f"{slot} {source} {value}" for (source, value), slot in registers.presets.items()),
        _list(instructions),
    )
    listing = " ".join(map(str, header)).encode()
    return Program(name, listing, [op.lines for op in ops], parameters)


def _list(items: Iterable[object]) -> str:
    texts = [str(item) for item in items]
    return " ".join((str(len(texts)), *texts))


def _talks_to_other_blocks(op: Op) -> bool:
    if "reduce" in op.modifiers:
        return True
    if any(modifier.startswith(("shared", "local")) for modifier in op.modifiers):
        return False
    polls = op.handler == "ld" and "cta" not in op.modifiers and _ORDERED & set(op.modifiers)
    return op.handler == "atom" or bool(polls)


class _Layout:
    """Where the variables are. Dynamic shared memory follows the static."""

    def __init__(self, variables: dict[str, Variable], locate: Callable[[Variable], int]) -> None:
        self.addresses: dict[str, tuple[str, int]] = {}
        self.local_bytes = 0
        shared_end = RESERVED_SHARED_BYTES
        dynamic = {}
        for name, variable in variables.items():
            if variable.space == "shared" and not variable.size:
                dynamic[name] = variable.alignment
            elif variable.space == "shared":
                start = _round_up(shared_end, variable.alignment)
                self.addresses[name], shared_end = ("shared", start), start + variable.size
            elif variable.space in ("local", "param"):
                start = _round_up(self.local_bytes, variable.alignment)
                self.addresses[name], self.local_bytes = ("number", start), start + variable.size
            else:
                self.addresses[name] = "number", locate(variable)
        self.dynamic_shared_offset = _round_up(shared_end, max([16, *dynamic.values()]))
        self.static_shared_bytes = self.dynamic_shared_offset - RESERVED_SHARED_BYTES
        self.addresses |= dict.fromkeys(dynamic, ("shared", self.dynamic_shared_offset))


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


class _Registers:
    """PTX has thousands. Those that live within one basic block share slots, to stay in cache."""

    def __init__(self, ops: list[Op], branch_targets: set[int], layout: _Layout) -> None:
        self.presets: dict[tuple[str, int], int] = {}
        self._layout = layout
        self._slots: dict[str, int] = {}
        self.count = 0

        home: dict[str, int | None] = {}  # the one block that a register lives in
        last_use: dict[str, int] = {}
        block = 0
        for index, op in enumerate(ops):
            block += index in branch_targets
            read = [*op.inputs, (op.guard or "").lstrip("!"), *(op.outputs if op.guard else ())]
            for name in read:
                home[name] = block if home.get(name) == block else None
            for name in op.outputs:
                home[name] = block if home.get(name, block) == block else None
            last_use |= dict.fromkeys(read + op.outputs, index)

        free: list[int] = []
        ending = defaultdict(list)
        for index, op in enumerate(ops):
            for name in op.outputs:
                if name not in self._slots and home[name] is not None:
                    self._slots[name] = free.pop() if free else self._new()
                    ending[last_use[name]].append(self._slots[name])
            free += ending.pop(index, ())

    def slot(self, atom: str, is_double: bool = False) -> int:
        if preset := self._preset(atom, is_double):
            if preset not in self.presets:
                self.presets[preset] = self._new()
            return self.presets[preset]
        if atom not in self._slots:
            if not _DECLARED.fullmatch(atom) and atom not in (SINK, *TEMPORARIES):
                raise UnsupportedError(f"the operand {re.sub('#[^.+]*', '', atom)}")
            self._slots[atom] = self._new()
        return self._slots[atom]

    def _new(self) -> int:
        self.count += 1
        return self.count - 1

    def _preset(self, atom: str, is_double: bool) -> tuple[str, int] | None:
        if is_literal(atom):
            return "number", literal_bits(atom, is_double)
        name, _, offset = atom.partition("+")
        if name in self._layout.addresses:
            source, address = self._layout.addresses[name]
            return source, (address + literal_bits(offset or "0")) % 2**64
        if special := _SPECIAL.fullmatch(atom):
            return (special[1], "xyz".index(special[2])) if special[1] else (atom, 0)
        return None
