from tests.emulator import evidence

PROGRAMS = {"dual", "dual-2", "grouped", "gemm", "gemv"}


def test_the_table_of_evidence_is_current():
    assert evidence.recorded() == evidence.current(), "run python -m tests.emulator.evidence"


def test_no_shipped_row_rests_on_a_form_without_evidence():
    lacking = {
        form
        for form, names in evidence.recorded().items()
        if not set(names.split(", ")) <= {evidence.PROBED, *PROGRAMS}
    }
    assert lacking <= {"tcgen05.fence::before_thread_sync"}  # a NOP
