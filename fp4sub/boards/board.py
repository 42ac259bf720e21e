"""A leaderboard for which fp4sub has kernels and a reference: its shapes, limits and timing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fp4sub.boards.gpus import GPUS, Gpu
from fp4sub.boards.leaderboard import Destination, Leaderboard
from fp4sub.boards.shapes import Shape, grouped, parse_fields
from fp4sub.errors import InputError

NVFP4_BYTES = 1 / 2 + 1 / 16  # per element: a nibble, and a sixteenth of a scale


@dataclass(frozen=True, kw_only=True)
class Board(Leaderboard):
    summary: str
    tolerance: float  # both rtol and atol
    calls_per_sample: int
    new_inputs_per_sample: bool = False
    keeps_outputs: bool = False  # whether it checks a sample's outputs only after its last call
    ranked: tuple[Shape, ...] = ()
    tests: tuple[Shape, ...]
    dimensions: str = "mnk"
    format: Literal["nvfp4", "mxfp4"] = "nvfp4"
    n_multiple: int = 8
    k_multiple: int = 256
    products: int = 1  # how many matrices B share one A
    a_bytes: float = NVFP4_BYTES
    b_bytes: float = NVFP4_BYTES
    # Only a project's own board has these: whose problem it shares, and what its file is for.
    problem: str = ""
    own_runner: str = ""

    @property
    def module(self) -> str:
        """The name of its problem's modules, here and in the harness."""
        return (self.problem or self.name).replace("-", "_")

    @property
    def template(self) -> str:
        return f"boards/{self.name if self.problem else self.module}.py.j2"

    @property
    def targets(self) -> list["Target"]:
        """A target for each runner that the board lists."""
        runners = [self.own_runner] if self.own_runner else self.leaderboards
        return [Target(self, runner) for runner in runners]

    def target(self, gpu: str) -> "Target":
        runner = self.runner(gpu)
        is_own = self.own_runner and GPUS[runner] == GPUS[self.own_runner]
        return Target(self, self.own_runner if is_own else runner)

    def shape(self, spec: str) -> Shape:
        """Read a shape as the service prints it, and refuse one that the kernels do not take."""
        fields = parse_fields(spec)
        if "n" not in self.dimensions:
            fields.setdefault("n", [1])
        if missing := [key for key in "mnk" if key not in fields]:
            raise InputError(
                f"the shape {spec!r} lacks {' and '.join(missing)}. "
                f"A shape of {self.name} looks like {self.spec(self.ranked[-1])!r}."
            )
        count = max(len(fields[key]) for key in "mnk")
        m, n, k = (fields[key] * count if len(fields[key]) == 1 else fields[key] for key in "mnk")
        if not len(m) == len(n) == len(k) or fields.get("g", [count]) != [count]:
            raise InputError(f"m, n, k and g disagree on the number of groups in {spec!r}.")
        if len(set(fields.get("l", [1]))) > 1:
            raise InputError(f"l must be one number in {spec!r}.")
        shape = grouped(m, n, k)._replace(l=fields.get("l", [1])[0])
        for rule in self._broken_rules(shape):
            raise InputError(f"{self.name} does not take the shape {spec!r}: {rule}.")
        return shape

    def _broken_rules(self, shape: Shape) -> Iterator[str]:
        for key, extent in shape.extents.items():
            if key not in self.dimensions and extent != 1:
                yield "it has no groups" if key == "g" else f"{key} must be 1"
        if shape.l < 1:
            yield "l must be at least 1"
        for m, n, k in shape.groups:
            if m < 1 and "g" not in self.dimensions:
                yield "m must be at least 1"
            for key, size, multiple in ("n", n, self.n_multiple), ("k", k, self.k_multiple):
                if size < 1 or size % multiple:
                    yield f"{key} must be a positive multiple of {multiple}, not {size}"

    def spec(self, shape: Shape) -> str:
        """The shape as the service prints it, which `shape` reads back."""
        values: dict[str, object] = {key: shape.extents[key] for key in self.dimensions}
        if "g" in self.dimensions:
            values |= zip("mnk", map(list, zip(*shape.groups, strict=True)), strict=True)
        return "; ".join(f"{key}: {value}" for key, value in values.items())

    def label(self, shape: Shape) -> str:
        """A short name for reports, such as `128×4096×7168` or `[192,320]×3072×4096`."""
        sizes = dict(zip("mnk", zip(*shape.groups, strict=True), strict=True), l=(shape.l,))
        parts = []
        for key in self.dimensions.replace("g", ""):
            listed = len(set(sizes[key])) > 1 or (key == "m" and len(shape.groups) > 1)
            parts.append(f"[{','.join(map(str, sizes[key]))}]" if listed else str(sizes[key][0]))
        return "×".join(parts)

    def flops(self, shape: Shape) -> int:
        return 2 * self.products * shape.l * sum(m * n * k for m, n, k in shape.groups)

    def least_bytes(self, shape: Shape) -> int:
        """Each input read once, and the 16-bit output written once."""
        return shape.l * sum(
            round(m * k * self.a_bytes + self.products * n * k * self.b_bytes + 2 * m * n)
            for m, n, k in shape.groups
            if m
        )

    def floor_seconds(self, shape: Shape, gpu: Gpu) -> float:
        """The roofline: no kernel on `gpu` runs much faster."""
        arithmetic, memory = self.flops(shape) / gpu.flops, self.least_bytes(shape) / gpu.bandwidth
        return max(arithmetic, memory, gpu.launch_seconds)


@dataclass(frozen=True)
class Target(Destination):
    """A destination whose board fp4sub can render and test."""

    board: Board
