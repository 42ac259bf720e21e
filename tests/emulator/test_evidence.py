"""The table in docs/emulator.md has evidence for exactly the forms that the shipped rows use."""

import re
from functools import cache
from pathlib import Path

from fp4sub.boards import BOARDS
from fp4sub.emulator import build
from fp4sub.emulator.ptx import Module
from tests.emulator import accesses, arithmetic, probes
from tests.emulator.emulation import shipped

PAGE = Path(__file__).parents[2] / "docs" / "emulator.md"
PROBED = "H100"
PROGRAMS = {"dual", "dual-2", "grouped", "gemm", "gemv"}


def opcodes(module):
    bodies = (module.function(name).body for name in module)
    forms = {item.opcode for body in bodies for item in body if not isinstance(item, str)}
    return {re.sub(r"(?<=^ld\.param)\.v\d", "", form) for form in forms}


@cache
def table():
    """The evidence of each form."""
    section = PAGE.read_text().partition("| Forms | Evidence |")[2]
    return {
        form: set(evidence.split(", "))
        for forms, evidence in re.findall(r"(?m)^\| (`.*`) \| (.*) \|$", section)
        for form in re.findall("`(.*?)`", forms)
    }


def shipped_forms():
    forms = set()
    for board in BOARDS:
        if "B200" in board.kernels:
            submission = shipped(board.name)
            submission.counts(board.tests[0])
            forms |= opcodes(submission.backend.launches[0].module)  # which has every row
    return forms


def probed_forms():
    sources = probes.source("probes.cu"), arithmetic.source(), accesses.source()
    folders = (build.extension(build.Extension(source)) for source in sources)
    modules = (Module((folder / build.PTX_FILE).read_text(), "") for folder in folders)
    return set().union(*map(opcodes, modules))


def test_the_table_lists_the_forms_of_every_shipped_row_and_no_others():
    used = shipped_forms()
    assert sorted(used - table().keys()) == [], "these need evidence"
    assert sorted(table().keys() - used) == [], "these are no longer used"


def test_every_form_has_evidence_and_the_probes_have_those_credited_to_them():
    lacking = {form for form, evidence in table().items() if not evidence <= {PROBED, *PROGRAMS}}
    assert lacking <= {"tcgen05.fence::before_thread_sync"}  # a NOP
    credited = {form for form, evidence in table().items() if PROBED in evidence}
    assert credited == table().keys() & probed_forms()
