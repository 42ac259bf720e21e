"""Rewrite the table of evidence in docs/emulator.md: `python -m tests.emulator.evidence`.

The forms come from the PTX of the release's rows, which no tuning changes, and the H100's share
from that of the probes. Which B200 program has run a form is read from the table, since the
programs are not in this repository.
"""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

from fp4sub.boards import BOARDS
from fp4sub.emulator import build
from fp4sub.emulator.ptx import Module
from fp4sub.extensions.compilers import PTX_FILE
from fp4sub.render import render
from fp4sub.sources import Sources
from tests.emulator import accesses, arithmetic, probes
from tests.emulator.emulation import Emulated

PAGE = Path(__file__).parents[2] / "docs" / "emulator.md"
RELEASE = Path(__file__).parents[1] / "release"
HEADING = "| Forms | Evidence |\n|---|---|\n"
PROBED, UNPROVEN = "H100", "none"


def opcodes(module):
    bodies = (module.function(name).body for name in module.functions)
    forms = {item.opcode for body in bodies for item in body if not isinstance(item, str)}
    return {re.sub(r"(?<=^ld\.param)\.v\d", "", form) for form in forms}


def forms_of(tables):
    """In the B200 files that today's templates make of the tables in a folder."""
    forms = set()
    for board in BOARDS:
        if "B200" in board.kernels:
            text = render(board.target("B200"), Sources(tables), {}).text
            submission = Emulated(board.name, text)
            submission.counts(board.tests[0])
            forms |= opcodes(submission.backend.launches[0].module)  # which has every row
    return forms


@cache
def probed_forms():
    sources = probes.source("probes.cu"), arithmetic.source(), accesses.source()
    folders = (build.extension(probes.extension(source)) for source in sources)
    modules = (Module((folder / PTX_FILE).read_text(), "") for folder in folders)
    return set().union(*map(opcodes, modules))


def recorded():
    """The evidence of each form, as the page has it."""
    rows = re.findall(r"(?m)^\| `(.*)` \| (.*) \|$", PAGE.read_text("utf-8").partition(HEADING)[2])
    return {form: evidence for forms, evidence in rows for form in forms.split("` `")}


def current(tables=RELEASE):
    programs = {form: evidence for form, evidence in recorded().items() if evidence != PROBED}
    known = programs | dict.fromkeys(probed_forms(), PROBED)
    return {form: known.get(form, UNPROVEN) for form in sorted(forms_of(tables))}


if __name__ == "__main__":
    forms = defaultdict(list)
    for form, evidence in current().items():
        forms[evidence].append(f"`{form}`")
    rows = (f"| {' '.join(forms[key])} | {key} |\n" for key in sorted(forms, key=str.lower))
    PAGE.write_text(
        PAGE.read_text("utf-8").partition(HEADING)[0] + HEADING + "".join(rows), "utf-8"
    )
