"""From a kernel's PTX to one flat list of the runtime's instructions, with calls inlined."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

from fp4sub.emulator import forms
from fp4sub.emulator.ptx import Function, Instruction, Module, Variable
from fp4sub.emulator.reports import UnsupportedError
from fp4sub.emulator.rewrites import T0, T1, T3, Op

_SYSTEM_CALLS = {"vprintf": 2, "__assertfail": 1}  # and how many arguments the runtime reads


class Lowering:
    """`code` has labels, as strings, between the instructions."""

    def __init__(self, module: Module, kernel: Function) -> None:
        self.variables: dict[str, Variable] = dict(module.variables)
        self._module = module
        self._copies = count()
        self._predicates: set[str] = set()
        self.code = [*self._function(kernel, {}, (), ()), Op("exit", [], [], [])]

    def _function(
        self,
        function: Function,
        arguments: Mapping[str, str],
        callers: tuple[str, ...],
        caller_lines: tuple[int, ...],
    ) -> Iterator[Op | str]:
        if function.name in callers:
            raise UnsupportedError(f"the recursive function {function.name}")
        self.variables |= function.variables
        copy = f"#{next(self._copies)}"  # keeps apart the labels of a function's inlined copies
        for item in function.body:
            if isinstance(item, str):
                yield item + copy
                continue
            operands = [[arguments.get(atom, atom) for atom in atoms] for atoms in item.operands]
            here = replace(item, operands=operands, lines=caller_lines + item.lines)
            word = here.opcode.partition(".")[0]
            if word == "call":
                after = f"after#{next(self._copies)}"
                if here.guard:
                    guard = here.guard[1:] if here.guard[0] == "!" else "!" + here.guard
                    yield Op("bra", [], [], [], target=after, guard=guard, lines=here.lines)
                yield from self._call(here, (*callers, function.name))
                yield after
            elif word == "brx" and not here.guard:
                for index, label in enumerate(function.jump_tables[operands[1][0]]):
                    yield Op("setp", ["eq", "u32"], [T0], [operands[0][0], str(index)])
                    yield Op("bra", [], [], [], target=label + copy, guard=T0)
            elif word in ("bra", "ret"):
                target = (operands[0][0] if word == "bra" else "end") + copy
                yield Op("bra", [], [], [], target=target, guard=here.guard, lines=here.lines)
            else:
                for op in self._instruction(here):
                    op.guard, op.lines = here.guard, here.lines
                    yield op
        yield "end" + copy

    def _call(self, call: Instruction, callers: tuple[str, ...]) -> Iterator[Op | str]:
        """call (result), name, (arguments): all are .param variables, which the callee adopts."""
        atoms = [atom for operand in call.operands for atom in operand]
        name = next(atom for atom in atoms if atom not in self.variables)
        actuals = [atom for atom in atoms if atom != name]
        if name in _SYSTEM_CALLS:
            inputs = [T0, T1][: _SYSTEM_CALLS[name]]
            for temporary, argument in zip(inputs, call.operands[-1], strict=False):
                yield Op("ld", ["local", "b64"], [temporary], [argument, "0"], lines=call.lines)
            yield Op(name, [], [], inputs, lines=call.lines)
        elif name in self._module.functions:
            callee = self._module.function(name)
            formals = [variable.name for variable in callee.results + callee.parameters]
            arguments = dict(zip(formals, actuals, strict=True))
            yield from self._function(callee, arguments, callers, call.lines)
        else:
            raise UnsupportedError("an indirect call" if "#" in name else f"a call of {name}")

    def _instruction(self, instruction: Instruction) -> Iterator[Op]:
        form = forms.find_form(instruction.opcode)
        if form is None:
            place = "".join(f" (line {n} of the CUDA source)" for n in instruction.lines[-1:])
            raise UnsupportedError(f"the instruction {instruction.opcode}{place}")
        modifiers = instruction.opcode.split(".")[1:]
        outputs = instruction.operands[0] if form.has_result else []
        inputs = [atom for operand in instruction.operands[form.has_result :] for atom in operand]

        if instruction.opcode.startswith("setp") or "pred" in modifiers:
            self._predicates.update(outputs)
        if "param" in modifiers and inputs[0] in self.variables:  # a call's, not the kernel's
            modifiers[modifiers.index("param")] = "local"
        for index, atom in enumerate(inputs):
            if atom.startswith("!"):
                yield Op("not", ["pred"], [T3], [atom[1:]])
                inputs[index] = T3
        if form.handler == "cp.async" and inputs[5:] and inputs[5] in self._predicates:
            modifiers.append("ignore-src")

        op = Op(form.handler, modifiers, outputs, inputs, form.moved)
        if form.members:
            op.members = inputs[-1] if form.members == forms.LAST_OPERAND else "-1"
        yield from form.rewrite(op) if form.rewrite else (op,)
