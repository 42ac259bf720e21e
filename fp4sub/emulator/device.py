"""The emulated B200: loads extensions, translates their kernels on demand, and collects reports."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from fp4sub.emulator import abi, build
from fp4sub.emulator.ptx import Module, Variable, is_literal, literal_bits
from fp4sub.emulator.reports import SCHEDULES, Counts, Fault, Schedule, UnsupportedError
from fp4sub.emulator.source_map import SourceMap
from fp4sub.emulator.translate import Program, translate
from fp4sub.extensions.call import CUDA_FILE, Extension
from fp4sub.extensions.compilers import PTX_FILE, demangle

SECONDS_PER_LAUNCH = 120

T = TypeVar("T")
Extents = Callable[[], list[tuple[int, int]]]  # lists addresses and sizes


class Launch(NamedTuple):
    program: Program
    module: Module
    source: SourceMap
    record: abi.LaunchRecord
    arguments: list[bytes]
    addresses: set[int]  # the words among the arguments that point into global memory


@dataclass
class Run:
    """What has happened on the device within one `with device.running()`."""

    launches: list[Launch] = field(default_factory=list)
    fault: Fault | None = None
    unwritten_store: Fault | None = None  # to blame only if an output holds NaN
    rejection: str | None = None  # why the latest CUDA call that returned an error did so
    error: Exception | None = None  # raised in a callback, which cannot pass it on

    @property
    def counts(self) -> Counts:
        records = [launch.record for launch in self.launches]
        return Counts(
            len(records),
            sum(record.total.mma_flops for record in records),
            sum(record.total.bytes_loaded for record in records),
            sum(record.busiest_sm.mma_flops for record in records),
            sum(record.busiest_sm.bytes_loaded for record in records),
        )


@dataclass
class _Loaded:
    module: Module
    source: SourceMap
    addresses: dict[str, int] = field(default_factory=dict)


class Device:
    """There is one runtime in a process, so use `device()`."""

    def __init__(self) -> None:
        self._runtime = ctypes.CDLL(str(build.runtime() / build.RUNTIME_LIBRARY))
        self._runtime.emu_allocate.argtypes = [ctypes.c_uint64]
        self._runtime.emu_allocate.restype = ctypes.c_void_p
        self._runtime.emu_is_global.argtypes = [ctypes.c_uint64]
        self._runtime.emu_is_global.restype = ctypes.c_bool
        self._host = abi.Host.in_dll(self._runtime, "emu_host")
        self._host.translate = abi.Lookup(self._guarded(self._translate))
        self._host.locate = abi.Lookup(self._guarded(self._locate_by_name))
        self._host.report = abi.Report(self._guarded(self._report))
        self._host.launched = abi.Launched(self._guarded(self._launched))
        self._host.list_host_blocks = abi.ListBlocks(self._guarded(self._list_host_blocks))
        self._host_extents: Extents = list
        self._modules: list[_Loaded] = []
        self._kernels: list[tuple[Program, _Loaded]] = []
        self._run = Run()

    def load(self, extension: Extension, source: SourceMap | None = None) -> ctypes.CDLL:
        """Build and open an extension. `source` says where its CUDA stands in a submission."""
        folder = build.extension(extension)
        module = Module((folder / PTX_FILE).read_text("utf-8", "replace"), CUDA_FILE)
        self._host.loading_module = len(self._modules)
        self._modules.append(_Loaded(module, source or SourceMap(extension.cuda)))
        try:
            return ctypes.CDLL(str(folder / build.LIBRARY_FILE))
        except OSError as error:
            if missing := re.search(r"undefined symbol: (\w+)", str(error)):
                raise UnsupportedError(f"a call of {demangle(missing[1])}") from None
            raise

    @contextmanager
    def running(
        self,
        schedule: Schedule = SCHEDULES[0],
        seed: int = 0,
        seconds: float = SECONDS_PER_LAUNCH,
        host_extents: Extents = list,
    ) -> Iterator[Run]:
        """A refusal is raised at the end, in place of whatever the program made of it.

        `host_extents` lists the memory that no kernel may touch.
        """
        host, run = self._host, Run()
        self._run, self._host_extents = run, host_extents
        host.schedule, host.seed, host.seconds_per_launch = SCHEDULES.index(schedule), seed, seconds
        host.has_faulted, host.last_error, host.allocates_garbage = False, 0, True
        try:
            yield run
        finally:
            host.allocates_garbage, self._host_extents = False, list
            if run.error:
                raise run.error from None

    def _guarded(self, callback: Callable[..., T]) -> Callable[..., T | None]:
        def guarded(*arguments: Any) -> T | None:
            try:
                return callback(*arguments)
            except Exception as error:
                self._run.error = self._run.error or error
                self._host.has_faulted = True
                return None

        return guarded

    def _translate(self, module: int, name: bytes) -> int | None:
        loaded = self._modules[module]
        locate = partial(self._locate, loaded)
        program = translate(loaded.module, name.decode(), len(self._kernels), locate)
        self._kernels.append((program, loaded))
        return ctypes.cast(ctypes.c_char_p(program.listing), ctypes.c_void_p).value

    def _locate_by_name(self, module: int, name: bytes) -> int:
        loaded = self._modules[module]
        return self._locate(loaded, loaded.module.variables[name.decode()])

    def _locate(self, loaded: _Loaded, variable: Variable) -> int:
        if variable.name not in loaded.addresses:
            address = loaded.addresses[variable.name] = self._runtime.emu_allocate(variable.size)
            contents = _initial_bytes(variable).ljust(variable.size, b"\0")
            ctypes.memmove(address, contents, variable.size)
        return loaded.addresses[variable.name]

    def _list_host_blocks(self) -> int:
        words = [word for extent in self._host_extents() for word in extent]
        self._host_blocks = (ctypes.c_uint64 * (len(words) + 2))(*words)
        return ctypes.addressof(self._host_blocks)

    def _launched(self, pointer: Any) -> None:
        record = abi.LaunchRecord.from_buffer_copy(pointer.contents)
        program, loaded = self._kernels[record.kernel]
        arguments = [ctypes.string_at(*parameter) for parameter in program.parameters]
        words = {w for data in arguments for w in memoryview(data[: len(data) & ~7]).cast("Q")}
        addresses = set(filter(self._runtime.emu_is_global, words))
        launch = Launch(program, loaded.module, loaded.source, record, arguments, addresses)
        self._run.launches.append(launch)

    def _report(
        self, kind: bytes, text: bytes, kernel: int, instruction: int, block: Any, warp: int
    ) -> None:
        run, message = self._run, text.decode(errors="replace")
        if kind == b"rejected":
            run.rejection = message
            return
        if kind == b"unsupported":
            raise UnsupportedError(message)

        fault = Fault(kind.decode(), message)
        if kernel >= 0:
            program, loaded = self._kernels[kernel]
            fault = Fault(fault.kind, message, demangle(program.name))
        if instruction >= 0:
            if kind != b"trap":  # whose message is the user's
                message = re.sub(
                    r"@(\d+)", lambda at: loaded.source.mention(program.lines[int(at[1])]), message
                )
            source = loaded.source.lines(program.lines[instruction])
            x, y, z = block.contents
            fault = Fault(fault.kind, message, fault.kernel, (x, y, z), warp, source)

        if kind == b"unwritten":
            run.unwritten_store = run.unwritten_store or fault
        else:
            run.fault = run.fault or fault
            self._host.has_faulted = True


device = cache(Device)


def _initial_bytes(variable: Variable) -> bytes:
    width = int(variable.element[1:]) // 8
    values = re.findall(r"[^\s,{}]+", variable.initial or "")
    if not all(is_literal(value) and "(" not in value for value in values):
        raise UnsupportedError(f"the addresses that initialise {demangle(variable.name)}")
    bits = (literal_bits(value, variable.element == "f64") for value in values)
    return b"".join(value.to_bytes(8, "little")[:width] for value in bits)
