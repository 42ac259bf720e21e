"""The tables and templates of a git revision."""

import errno
import functools
import shutil
import subprocess
from pathlib import Path

from fp4sub.errors import InputError
from fp4sub.sources import Sources, as_text, within_limit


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

    def has(self, name: str) -> bool:
        return name in self._tracked

    def own_path(self, name: str) -> Path:
        return Path(f"{self.name}:{name}")

    def own_text(self, name: str) -> str:
        path = self.own_path(name)
        if not self.has(name):
            raise FileNotFoundError(errno.ENOENT, "No such file", str(path))
        if name not in self._texts:
            content = _git("cat-file", "blob", f"{self.commit}:./{name}") or b""
            self._texts[name] = as_text(within_limit(content, path), path)
        return self._texts[name]

    def refuse_retired_templates(self) -> None:
        """Even unedited ones, since today's in their place would hide what has changed."""
        if self.retired:
            raise InputError(
                "it holds an earlier release's templates. Compare with a version from "
                "`fp4sub log`, or render the file with that release and pass it to --against."
            )


@functools.cache  # so that several targets read each file once
def find_revision(name: str) -> Revision | None:
    commit = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return Revision(name, commit.decode().strip()) if commit else None


def _git(*arguments: str) -> bytes | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], capture_output=True)
    return None if done.returncode else done.stdout
