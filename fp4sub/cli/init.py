"""`fp4sub init`."""

from fp4sub.sources import copy_packaged


def init() -> None:
    """Copy the packaged tables and templates here for editing. Overwrites nothing.

    Example: fp4sub init
    """
    for folder in "configs", "templates":
        copied, total = copy_packaged(folder)
        left = f", and left the {total - copied} already here" if copied < total else ""
        print(f"{folder}/: copied {copied} of {total} files{left}.")
