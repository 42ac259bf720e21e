"""`fp4sub init`."""

import os


def init() -> None:
    """Copy the packaged tables and templates here for editing. Overwrites nothing.

    Example: fp4sub init
    """
    from fp4sub.files import write_atomically
    from fp4sub.sources import PACKAGED

    for folder in "configs", "templates":
        files = (path for path in (PACKAGED / folder).rglob("*") if path.is_file())
        names = [path.relative_to(PACKAGED) for path in files if "__pycache__" not in path.parts]
        absent = [name for name in names if not os.path.lexists(name)]
        for name in absent:
            write_atomically(name, (PACKAGED / name).read_bytes())
        left = f", and left the {len(names) - len(absent)} already here" * (absent != names)
        print(f"{folder}/: copied {len(absent)} of {len(names)} files{left}.")
