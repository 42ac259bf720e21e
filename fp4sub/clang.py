"""Find a clang that knows gfx950."""

import functools
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from fp4sub.errors import MissingError
from fp4sub.toolchain import INSTALL_RUN, package_folder

OLDEST_CLANG = 20  # the first with the builtins of gfx950, and the one in ROCm 7.1
_NAMES = ("amdclang", "/opt/rocm/llvm/bin/clang", "clang-22", "clang-21", "clang-20", "clang")


class Clang(NamedTuple):
    command: tuple[str, ...]
    version: str


@functools.cache
def clang() -> Clang:
    """ROCm's, or else the system's, or else the one inside PyPI's ziglang."""
    for command in _candidates():
        banner = subprocess.run([*command, "--version"], capture_output=True, text=True).stdout
        version = re.search(r"clang version ((\d+)[\d.]*)", banner)
        if version and int(version[2]) >= OLDEST_CLANG:
            return Clang(command, version[1])
    raise MissingError(f"HIP needs clang {OLDEST_CLANG} or later, and none is here. {INSTALL_RUN}")


def _candidates() -> Iterator[tuple[str, ...]]:
    yield from ((path,) for path in map(shutil.which, _NAMES) if path)
    if zig := package_folder("ziglang"):
        host = f"--target={platform.machine()}-linux-gnu"  # it would assume musl
        yield str(zig / "zig"), "clang", host, "-resource-dir", str(zig / "lib")
