"""As much of platformdirs as the tuner uses."""

import os
from pathlib import Path


def user_cache_path(name, ensure_exists):
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", name)
    path.mkdir(parents=True, exist_ok=ensure_exists)
    return path
