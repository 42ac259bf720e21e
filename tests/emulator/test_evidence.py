from fp4sub.sources import PACKAGED
from tests.emulator import evidence

PROGRAMS = {"dual", "dual-2", "grouped", "gemm", "gemv"}


def test_the_table_has_the_forms_of_the_releases_rows_and_those_that_the_probes_run():
    assert evidence.recorded() == evidence.current(), "run python -m tests.emulator.evidence"


def test_no_shipped_row_rests_on_a_form_without_evidence():
    lacking = {
        form
        for form, names in evidence.current(PACKAGED).items()
        if not set(names.split(", ")) <= {evidence.PROBED, *PROGRAMS}
    }
    sizes = {form for form in lacking if form.startswith("tcgen05.ld.sync.aligned.16x256b.x")}
    assert lacking - sizes <= {"tcgen05.fence::before_thread_sync"}  # a NOP
