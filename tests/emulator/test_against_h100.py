"""The emulator gives the same bytes as an H100.

The tests marked `gpu` compare the two, and h100.json keeps digests of what an H100 gave for all
the other machines. To renew it, copy the file that `test_the_digests_are_an_h100s` names.
"""

import ctypes
import hashlib
import json
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from fp4sub.emulator.device import device
from fp4sub.emulator.reports import SCHEDULES
from fp4sub.toolchain import cuda_home
from tests.emulator import accesses, arithmetic, probes

PROBES = probes.PROBES | {"accesses": accesses.probe()}
SOURCES = {"accesses": accesses.source(), "arithmetic": arithmetic.source()}
DIGESTS = Path(__file__).with_name("h100.json")
APPROXIMATE = [text for text, _ in arithmetic.APPROXIMATE]


def source_of(probe):
    return SOURCES.get(probe.kernel) or probes.source("probes.cu")


@cache
def library(source):
    return device().load(probes.extension(source))


def emulated(probe, schedule=SCHEDULES[0]):
    output = ctypes.create_string_buffer(probe.output_size)
    arguments = probe.kernel.encode(), probe.input, len(probe.input), output, len(output)
    with device().running(schedule) as run:
        error = library(source_of(probe)).probe(*arguments)
    assert not run.fault, str(run.fault)
    assert not error
    return output.raw


@pytest.fixture(scope="module")
def on_gpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    home = cuda_home()
    flags = "-std=c++20", "-gencode=arch=compute_90a,code=sm_90a", "-cudadevrt=none"
    libraries = f"-L{home / 'lib64'}", f"-Xlinker=-rpath={home / 'lib64'}", "-cudart=shared"

    @cache
    def build(source):
        binary = folder / digest(source.encode())
        (path := binary.with_suffix(".cu")).write_text(source)
        subprocess.run([home / "bin" / "nvcc", *flags, *libraries, path, "-o", binary], check=True)
        return binary

    @cache
    def run(probe):
        command = [build(source_of(probe)), probe.kernel, str(probe.output_size)]
        done = subprocess.run(command, input=probe.input, capture_output=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def arithmetic_digests(output):
    """One for each opcode, over all its exact forms."""
    rows = {}
    for form, row in arithmetic.results(output).items():
        if form not in APPROXIMATE:
            opcode = re.search(r"\b(?<!\.)[a-z]\w+(?=\.)", form)[0]
            rows.setdefault(opcode, []).append(row.tobytes())
    return {opcode: digest(b"".join(parts)) for opcode, parts in rows.items()}


@pytest.mark.parametrize("name", PROBES)
def test_a_probe_gives_the_recorded_bytes_under_every_schedule(name):
    recorded = json.loads(DIGESTS.read_text())["probes"][name]
    assert {digest(emulated(PROBES[name], schedule)) for schedule in SCHEDULES} == {recorded}


def test_arithmetic_gives_the_recorded_bits():
    recorded = json.loads(DIGESTS.read_text())["arithmetic"]
    assert arithmetic_digests(emulated(arithmetic.probe())) == recorded


@pytest.mark.gpu
@pytest.mark.parametrize("name", PROBES)
def test_a_probe_gives_the_gpus_bytes(name, on_gpu):
    theirs, ours = (np.frombuffer(run(PROBES[name]), np.uint8) for run in (on_gpu, emulated))
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.gpu
def test_arithmetic_gives_the_gpus_bits_or_within_the_isas_error(on_gpu):
    theirs, ours = (arithmetic.results(run(arithmetic.probe())) for run in (on_gpu, emulated))
    differences = []
    for form, row in theirs.items():
        same = row == ours[form]
        if form in APPROXIMATE:
            a, b = (bits.astype(np.uint32).view(np.float32) for bits in (row, ours[form]))
            error = 2.0**-11 if form.startswith("tanh") else 2.0**-21
            same |= np.isclose(a, b, rtol=error, atol=2.0**-148)
        if not same.all():
            lane = same.argmin()
            differences.append(f"{form}, lane {lane}: {ours[form][lane]:#x}, not {row[lane]:#x}")
    assert not differences, "\n".join(differences)


@pytest.mark.gpu
def test_the_digests_are_an_h100s(on_gpu, tmp_path):
    measured = {
        "probes": {name: digest(on_gpu(probe)) for name, probe in PROBES.items()},
        "arithmetic": arithmetic_digests(on_gpu(arithmetic.probe())),
    }
    renewed = tmp_path / DIGESTS.name
    renewed.write_text(json.dumps(measured, indent=2) + "\n")
    assert json.loads(DIGESTS.read_text()) == measured, f"this GPU's are in {renewed}"
