"""The wheel, in a new environment outside the checkout."""

import re
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def link_requirements(name, packages, seen):
    """Stands in for downloading them: only what the wheel declares is there to import."""
    for requirement in map(Requirement, name.requires or ()):
        needed = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if needed and requirement.name not in seen:
            seen.add(requirement.name)
            installed = distribution(requirement.name)
            for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
                if not (packages / top).exists():
                    (packages / top).symlink_to(installed.locate_file(top))
            link_requirements(installed, packages, seen)


def test_the_authors_loop_works_from_the_wheel(tmp_path, environment, folder):
    def run(*command, status=0):
        done = subprocess.run(list(map(str, command)), env=environment, capture_output=True)
        assert done.returncode == status, done.stdout.decode() + done.stderr.decode()
        return done.stdout.decode() + done.stderr.decode()

    pip, home = [sys.executable, "-m", "pip", "--disable-pip-version-check"], tmp_path / "venv"
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT)
    venv.create(home)
    (wheel,) = tmp_path.glob("*.whl")
    run(*pip, "--python", home / "bin/python", "install", "--no-deps", "--no-index", wheel)
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (metadata,) = packages.glob("fp4sub-*.dist-info")
    link_requirements(type(distribution("pip"))(metadata), packages, set())
    fp4sub = home / "bin/fp4sub"

    assert "out/nvfp4_gemv/H100/submission.py" in run(fp4sub, "render", "--all")
    assert "templates/: copied" in run(fp4sub, "init")
    assert "sweep.py" in run(fp4sub, "render", "gemv", "--sweep")
    table = folder / "configs/gemm.yaml"
    table.write_text(re.sub(r"stages: \d", "stages: 3", table.read_text()))
    assert "128×4096×7168: stages 6 → 3" in run(fp4sub, "diff", "gemm")
    shape = "--shape", "m: 8; n: 8; k: 256"
    assert "pip install" in run(fp4sub, "test", "gemm", *shape, status=3)

    # The `run` extra: the rest of this environment, without the .pth file of the checkout.
    (packages / "extra.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "nvidia").symlink_to(Path(sysconfig.get_path("purelib"), "nvidia"))
    assert "compilation   passed" in run(fp4sub, "check", "gemm")
    environment.pop("XDG_CACHE_HOME")  # the emulator's own tests build the same runtime
    assert "2 of 2 passed" in run(fp4sub, "test", "gemm", *shape)
