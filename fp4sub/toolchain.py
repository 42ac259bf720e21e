"""Find the CUDA compiler and the local GPU, without importing torch."""

import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from fp4sub.boards import Gpu
from fp4sub.boards.gpus import B200, H100, MI355X
from fp4sub.errors import MissingError

# With fp4sub already installed, from wherever, this only adds the extra to its environment.
INSTALL_RUN = f"Install the `run` extra: {shlex.quote(sys.executable)} -m pip install 'fp4sub[run]'"


def cache_dir() -> Path:
    """Holds only what can be built again."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fp4sub").absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        remedy = "Set XDG_CACHE_HOME to a folder that can be written"
        raise OSError(f"cannot make the cache in {error.filename}. {remedy}") from error
    return folder


def require(module: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise MissingError(f"this command needs {module}. {INSTALL_RUN}")


def package_folder(name: str) -> Path | None:
    """Where a package is installed. It is not imported."""
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def cuda_home() -> Path:
    """A toolkit with bin/nvcc, include/ and lib64/: the one on PATH, or else PyPI's."""
    if nvcc := shutil.which("nvcc"):
        # nvcc may be a link or a wrapper script, so ask it where it lives.
        plan = subprocess.run([nvcc, "--dryrun", "-E", "x.cu"], capture_output=True, text=True)
        for line in plan.stderr.splitlines():
            if line.startswith("#$ _HERE_="):
                return Path(line.partition("=")[2]).resolve().parent
    wheels = Path(sysconfig.get_path("purelib"), "nvidia", "cu13")
    if not (wheels / "bin" / "nvcc").exists():
        raise MissingError(f"this command needs nvcc, and none is on PATH. {INSTALL_RUN}")
    return _linkable_toolkit(wheels)


def _linkable_toolkit(wheels: Path) -> Path:
    """The wheels lack the unversioned libcudart.so that linking needs, so mirror them with it."""
    home = cache_dir() / f"cuda-{hashlib.sha256(os.fsencode(wheels)).hexdigest()[:12]}"
    (home / "lib64").mkdir(parents=True, exist_ok=True)
    links = {home / name: wheels / name for name in ("bin", "include", "nvvm")}
    links[home / "lib64" / "libcudart.so"] = wheels / "lib" / "libcudart.so.13"
    for link, source in links.items():
        with suppress(FileExistsError):
            link.symlink_to(source)
    return home


def local_gpu() -> Gpu | None:
    """This machine's GPU, if it is of an architecture that fp4sub has kernels for."""
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
        capabilities = subprocess.run(query, capture_output=True, text=True).stdout.split()
        for capability, gpu in ("10.0", B200), ("9.0", H100):
            if capability in capabilities:
                return gpu
    for node in Path("/sys/class/kfd/kfd/topology/nodes").glob("*/properties"):
        if "gfx_target_version 90500\n" in node.read_text():
            return MI355X
    return None
