"""What the two compilers for gfx950 share: reading their assembly."""

import re
from collections import Counter
from typing import NamedTuple

from fp4sub.checks.builds import KernelUse

_KERNEL = re.compile(
    r"^(?P<symbol>\w+):[^\n]*@(?P=symbol)\n(?P<code>.*?)^\s*\.amdhsa_kernel (?P=symbol)\n"
    r"(?P<summary>.*?; Occupancy)",
    re.DOTALL | re.MULTILINE,
)


class Listing(NamedTuple):
    """One kernel in an assembly file."""

    symbol: str
    opcodes: Counter[str]
    registers: int
    lds_bytes: int
    scratch_bytes: int

    def use(self, name: str, launch_lds_bytes: int | None) -> KernelUse:
        return KernelUse(
            name=name,
            registers=self.registers,
            shared_bytes=self.lds_bytes,
            launch_shared_bytes=launch_lds_bytes,
            spill_bytes=self.scratch_bytes,
            tensor_instructions={op: n for op, n in self.opcodes.items() if "mfma" in op},
        )


def listings(assembly: str) -> list[Listing]:
    def read(kernel: re.Match[str]) -> Listing:
        figures = dict(re.findall(r"^; (\w+): (\d+)", kernel["summary"], re.MULTILINE))
        opcodes = Counter(re.findall(r"^\t([a-z]\w+)", kernel["code"], re.MULTILINE))
        sizes = (int(figures[name]) for name in ("TotalNumVgprs", "LDSByteSize", "ScratchSize"))
        return Listing(kernel["symbol"], opcodes, *sizes)

    return list(map(read, _KERNEL.finditer(assembly)))
