import fcntl
import os
import re
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

TABLE = """\
version: 1
B200:
  defaults: {kernel: tcgen05, block_m: 64}
  shapes: # first match wins
    - when: {n: 4096, k: 7168}
      stages: 6
    - {stages: 4}
H100:
  shapes: [{}]
"""


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A user's folder, with a table of their own for gemm."""
    path = tmp_path / "mes expériences"
    (path / "configs").mkdir(parents=True)
    (path / "configs/gemm.yaml").write_text(TABLE)
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def edit(folder):
    def replace(old, new, name="configs/gemm.yaml"):
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))

    return replace


@pytest.fixture
def environment(cache, tmp_path):
    """Of a machine that has no GPU, whatever this one has."""
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "nvidia-smi").write_text('#!/bin/sh\necho "$COMPUTE_CAPABILITY"\n')
    (tools / "nvidia-smi").chmod(0o755)
    path = f"{tools}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"XDG_CACHE_HOME": str(cache), "PATH": path, "PYTHONIOENCODING": "utf-8"}


@pytest.fixture
def fp4sub(folder, environment):
    """Runs the command in `folder`. `prelude` is Python that runs in its process first."""

    def run(*arguments, status=0, stdin=None, prelude="", env=None, **options):
        program = ["-c", f"{prelude}\nfrom fp4sub.cli import main\nmain()"]
        done = subprocess.run(
            [sys.executable, *(program if prelude else ["-m", "fp4sub"]), *map(str, arguments)],
            input=stdin or "",
            env=environment | (env or {}),
            encoding="utf-8",
            **{"capture_output": True} | options,
        )
        assert "Traceback" not in (done.stderr or ""), done.stderr
        assert status in (None, done.returncode), f"{done.stdout}\n{done.stderr}"
        return done

    return run


@pytest.fixture
def terminal(folder, environment):
    """What the command shows on a terminal of 60 columns: with its escapes, unless `plain`."""

    def run(*arguments, plain=False, env=None):
        ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
        settings = {"TERM": "xterm-256color", "COLUMNS": "60", "NO_COLOR": ""}
        with subprocess.Popen(
            [sys.executable, "-m", "fp4sub", *arguments],
            env=environment | settings | (env or {}),
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        ) as process:
            os.close(theirs)
            shown = b""
            with suppress(OSError):  # how a terminal ends
                while chunk := os.read(ours, 1 << 16):
                    shown += chunk
        os.close(ours)
        assert process.returncode == 0, shown
        return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode()) if plain else shown.decode()

    return run
