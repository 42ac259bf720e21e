"""Every shipped row of mxfp4-mm, compiled for the MI355X."""

import re
from math import ceil

import pytest

from fp4sub.boards.mxfp4_mm import BOARD
from fp4sub.boards.shapes import single
from fp4sub.checks import gfx950_hip, triton_kernels
from fp4sub.checks.gfx950_hip import listings
from fp4sub.checks.inline import find_inline_calls
from fp4sub.checks.report import check_file, check_render
from fp4sub.extensions import compilers
from fp4sub.extensions.compilers import OUTPUT_FILE
from fp4sub.kernels.hip_gemm import HipGemm
from fp4sub.kernels.triton_gemm import TritonGemm
from fp4sub.render import render
from fp4sub.sources import Sources
from fp4sub.tables import Span
from fp4sub.tables.reach import example_shapes
from tests.emulator.gfx950.running import MI355X, edited, rendered, rendered_rows

SCALED_MFMA, CONVERSION = "v_mfma_scale_f32_16x16x128_f8f6f4", "v_cvt_scalef32_pk_fp4_bf16"
SMALL = single(16, 128, 512)


def opcodes(listing, part):
    return {opcode for opcode in listing.opcodes if part in opcode}


def compilation(text, shapes=()):
    *_, step = check_file(text.encode(), MI355X, shapes=shapes).steps
    return step


def assembly_of(text, *flags):
    ((_, extension, *_),) = find_inline_calls(text)
    folder = gfx950_hip.compile_for_device(extension, [*extension.cuda_flags, *flags])
    return (folder / OUTPUT_FILE).read_text()


def test_the_examples_reach_every_row():
    table = render(MI355X, Sources(), {}).table
    assert {table.row_for(shape).place for shape in example_shapes(BOARD, table)} == {
        row.place for row in table.rows
    }


def test_every_triton_row_uses_the_fp4_instructions_under_the_runners_triton():
    assert triton_kernels.triton_version() == "3.6.0", "scripts/test installs it"
    submission = render(MI355X, Sources(), {})
    shapes = example_shapes(BOARD, submission.table)
    shapes += [single(5, 2896, 320), single(1, 2896, 1344), single(300, 2896, 64)]
    shapes += [single(4096, 2896, 768), single(4096, 2**19, 64)]  # the last needs 64-bit offsets
    outcome = triton_kernels.dry_run(submission.text, shapes, MI355X.gpu)
    kernels = {kernel.name: kernel.assembly for kernel in outcome.kernels}
    for shape in shapes:
        ((m, n, k),), config = shape.groups, submission.table.row_for(shape).config
        (gemm,) = listings(assembly := kernels[f"_gemm(m={m}, n={n}, k={k})"])
        assert opcodes(gemm, "mfma") == {SCALED_MFMA}
        separate = config.quantise == "separate"
        assert CONVERSION in (kernels[f"_quantise(m={m}, k={k})"] if separate else assembly)
        # Whatever is loaded in smaller pieces is no more than the scales.
        loads = re.findall(r"\t(?:buffer|global)_load_(\w+)", assembly)
        assert loads.count("dwordx4") >= config.block_n * config.block_k // 32 // (
            64 * config.warps
        )
        assert loads.count("dwordx4") >= 3 * (len(loads) - loads.count("dwordx4"))
    assert not any(next(listings(each.assembly)).scratch_bytes for each in outcome.kernels)


@pytest.mark.parametrize("only_zig", [False, True], ids=["best clang", "ziglang"])
def test_every_hip_row_uses_the_fp4_instructions(only_zig, monkeypatch):
    if only_zig:
        monkeypatch.setattr(compilers, "_CLANGS", ())
        monkeypatch.setattr(gfx950_hip, "clang", compilers.clang.__wrapped__)
    submission = render(MI355X, Sources(), {"kernel": "hip"})
    rows = set()
    for kernel in listings(assembly_of(submission.text, "-Wall", "-Werror")):
        rows.add(row := int(re.search(r"Row(\d+)", kernel.symbol)[1]))
        config = submission.table.configs[row]
        assert opcodes(kernel, "mfma") == {SCALED_MFMA}
        assert opcodes(kernel, "v_cvt_scale") == {CONVERSION}
        assert (kernel.scratch_bytes, kernel.lds_bytes) == (0, config.shared_bytes(BOARD))
        # A step loads A and B in 16 bytes, and a word of scales for each 32 rows of B.
        assert opcodes(kernel, "buffer_load") == {"buffer_load_dwordx4", "buffer_load_dword"}
        tiles = config.block_n // config.waves_n // 16
        steps = kernel.opcodes["buffer_load_dword"] / ceil(tiles / 2)
        loads = config.block_m // config.waves_n // 2 + 2 * tiles
        assert kernel.opcodes["buffer_load_dwordx4"] == steps * loads
    assert len(rows) == len(submission.table.configs)


def test_hip_loads_every_stage_before_it_waits():
    ((m, n, k),) = BOARD.ranked[0].groups
    when = {"m": Span(m, m), "n": Span(n, n), "k": Span(k, k)}
    config = HipGemm(block_m=4, block_n=16, waves_n=1, split_k=k // 256, stages=1)
    assembly = assembly_of(rendered_rows([(when, config), ({}, HipGemm())]))
    label = rf"^_Z\w+Li{m}ELi{n}ELi{k}E\w+:"
    code = re.search(rf"{label}.*?s_endpgm", assembly, re.DOTALL | re.MULTILINE)[0]
    assert code.rindex("buffer_load") < code.index("vmcnt")


def test_the_tables_environment_reaches_the_compiler():
    rows = [({"m": Span(1, 1)}, TritonGemm(buffer_ops=False)), ({}, TritonGemm())]
    shapes = [single(1, 128, 512), single(2, 128, 512)]
    outcome = triton_kernels.dry_run(rendered_rows(rows), shapes, MI355X.gpu)
    assert ["buffer_load" in kernel.assembly for kernel in outcome.kernels] == [False, True]


def test_a_table_of_both_kernels_is_compiled_by_both_compilers(tmp_path, monkeypatch):
    (tmp_path / "configs").mkdir()
    table = "version: 1\nMI355X:\n  shapes: [{when: {m: {max: 512}}, kernel: hip}, {}]\n"
    (tmp_path / "configs" / "mxfp4-mm.yaml").write_text(table)
    monkeypatch.chdir(tmp_path)
    report = check_render(render(MI355X, Sources(), {}))
    assert [step.status for step in report.steps] == ["passed"] * 4
    hip, triton = report.builds
    assert "fp4::gfx950::gemm<Row0, 4, 2880, 512>" in [kernel.name for kernel in hip.kernels]
    (kernel,) = triton.kernels
    assert kernel.name == "_gemm(m=513, n=3072, k=1536)"
    assert kernel.launch_shared_bytes > 0
    assert list(kernel.tensor_instructions) == [SCALED_MFMA]


def test_without_the_runners_triton_the_installed_one_compiles(tmp_path, monkeypatch):
    monkeypatch.setattr(triton_kernels, "BESIDE", tmp_path)
    step = compilation(rendered_rows([({}, TritonGemm())]), [SMALL])
    assert (step.status, [finding.rule for finding in step.findings]) == ("passed", ["version"])


def test_a_fallback_to_bf16_fails():
    dequantised = 'tl.full((block_m, block_k), 1, tl.bfloat16), None, "bf16"'
    text = edited(rendered_rows([({}, TritonGemm())]), 'x, x_scales, "e2m1"', dequantised)
    step = compilation(text, [SMALL])
    assert (step.status, [finding.rule for finding in step.findings]) == ("failed", ["fallback"])


def test_more_lds_than_a_cu_has_fails():
    config = TritonGemm(block_m=128, block_n=128, block_k=512, stages=4, quantise="separate")
    step = compilation(rendered_rows([({}, config)]), [single(128, 128, 4096)])
    assert (step.status, step.findings[0].rule) == ("failed", "LDS")


@pytest.mark.parametrize(
    ("config", "old"), [(TritonGemm(), "scales << 23]"), (HipGemm(), "scale << 23")]
)
def test_a_compiler_error_has_the_submissions_line(config, old):
    text = rendered_rows([({}, config)])
    (finding,) = compilation(edited(text, old, f"misspelt + {old}"), [SMALL]).findings
    assert "misspelt" in finding.message
    assert finding.line == text.partition(old)[0].count("\n") + 1


def test_a_file_is_run_only_when_asked(tmp_path):
    witness = tmp_path / "ran"
    text = rendered_rows([({}, TritonGemm())]) + f"open({str(witness)!r}, 'w').close()\n"
    step = compilation(text)
    assert (step.status, witness.exists()) == ("not run", False)
    assert "--import" in step.reason
    assert (compilation(text, [SMALL]).status, witness.exists()) == ("passed", True)


def test_a_missing_package_is_not_the_files_fault():
    text = edited(rendered(), "import torch\n", "import torch\nimport not_installed\n")
    report = check_file(text.encode(), MI355X, shapes=[SMALL])
    assert report.exit_status == 3
    assert report.steps[-1].reason == "this machine lacks the module not_installed."


@pytest.mark.parametrize(
    ("old", "new", "exit_status"),
    [
        ("is_python_module=False", "is_python_module=True", 1),
        ("no_implicit_headers=True", "no_implicit_headers=False", 3),
    ],
)
def test_hip_that_cannot_be_imported_or_compiled_has_not_passed(old, new, exit_status):
    text = edited(rendered_rows([({}, HipGemm())]), old, new)
    assert check_file(text.encode(), MI355X).exit_status == exit_status


def test_hip_that_is_built_for_another_gpu_fails():
    text = f"""{rendered_rows([({}, TritonGemm())])}
os.environ["PYTORCH_ROCM_ARCH"] = "gfx942"
load_inline("x", "", "int x;")
"""
    assert "PYTORCH_ROCM_ARCH is gfx942" in compilation(text).findings[0].message


def test_hip_is_built_again_when_its_header_changes(tmp_path):
    source = """#include <hip/hip_runtime.h>
#include "tile.h"
__global__ void k(volatile int* x) { __shared__ volatile char s[TILE]; s[*x] = 1; *x = s[0]; }"""
    text = f"""def custom_kernel(data):
    load_inline("x", "", {source!r}, extra_include_paths=[{str(tmp_path)!r}],
                is_python_module=False, no_implicit_headers=True)"""
    for tile in 64, 32:
        (tmp_path / "tile.h").write_text(f"#define TILE {tile}")
        report = check_file(text.encode(), MI355X)
        assert report.builds[0].kernels[0].shared_bytes == tile
        assert [finding.rule for finding in report.steps[-1].findings] == ["headers"]
