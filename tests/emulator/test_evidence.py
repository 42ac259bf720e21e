from tests.emulator import evidence

PROGRAMS = {"dual", "dual-2", "grouped", "gemm", "gemv"}


def test_the_probes_run_every_form_that_the_table_says_they_do():
    claimed = {form for form, names in evidence.recorded().items() if names == evidence.PROBED}
    assert claimed <= evidence.probed_forms(), "run python -m tests.emulator.evidence"


def test_no_shipped_row_rests_on_a_form_without_evidence():
    lacking = {
        form
        for form, names in evidence.current().items()
        if not set(names.split(", ")) <= {evidence.PROBED, *PROGRAMS}
    }
    sizes = {form for form in lacking if form.startswith("tcgen05.ld.sync.aligned.16x256b.x")}
    assert lacking - sizes <= {"tcgen05.fence::before_thread_sync"}  # a NOP
