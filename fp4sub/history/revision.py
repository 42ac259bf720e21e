"""The tables and templates of a git revision."""

import functools
import shutil
import subprocess
from pathlib import Path

from fp4sub.errors import InputError
from fp4sub.sources import PACKAGED, Sources, as_text, within_limit


class Revision(Sources):
    """What the current folder held at a commit, with the package behind it as it is now."""

    def __init__(self, name: str, commit: str) -> None:
        super().__init__()
        self.name, self.commit = name, commit
        listing = _git("ls-tree", "-r", "-z", "--name-only", commit, "--", "configs", "templates")
        self._tracked = set((listing or b"").decode(errors="replace").split("\0"))
        self._texts: dict[str, str] = {}

    def listing(self) -> list[str]:
        return sorted(name for name in self._tracked if Path(name).parent == Path("configs"))

    def path(self, name: str) -> Path:
        # In fp4sub's own checkout the packaged files are today's, and no part of any revision.
        if name in self._tracked or self.folder.resolve() == PACKAGED.resolve():
            return Path(f"{self.name}:{name}")
        return PACKAGED / name

    def read(self, name: str) -> str:
        if self.path(name) == PACKAGED / name:
            return super().read(name)
        if name not in self._texts:
            content = _git("cat-file", "blob", f"{self.commit}:./{name}")
            if content is None:
                raise InputError(f"{self.name} has no {name}.")
            self._texts[name] = as_text(within_limit(content, self.path(name)), self.path(name))
        return self._texts[name]


@functools.cache  # so that several targets read each file once
def find_revision(name: str) -> Revision | None:
    commit = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return Revision(name, commit.decode().strip()) if commit else None


def _git(*arguments: str) -> bytes | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], capture_output=True)
    return None if done.returncode else done.stdout
