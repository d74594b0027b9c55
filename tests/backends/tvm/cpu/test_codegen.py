"""Code for other processors and systems."""

import json
import shutil
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from netc.backends import Target, tvm
from netc.backends.tvm import cpu
from netc.backends.tvm.codegen.unit import objects_for
from netc.backends.tvm.cpu.integer.gemm import IntegerGemm
from netc.backends.tvm.cpu.products import Sdot, Smlal
from netc.backends.tvm.cpu.units import units_of
from netc.backends.tvm.lowering.executable import Executable
from netc.backends.tvm.lowering.lower import lower
from netc.backends.tvm.target import machine_for
from netc.graph.evaluate import evaluate
from tests.backends.tvm.checking import assert_right
from tests.backends.tvm.graphs import INPUTS, small_net
from tests.backends.tvm.integers import SHORT_INPUTS, error, mixed_net, products_in, short_net

# Reads an image of all memory, makes the calls on two threads, and writes the image back.
HARNESS = r"""
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#define AT(offset) ((int64_t)(memory + offset) / 4)
int netc_lead(void *, int64_t, int64_t), netc_help(void *, int64_t, void *), {declarations};
_Alignas(64) float memory[{floats}];
int64_t job[64] = {{0, 2, {private}}};
void *wanted = job;
void *help(void *unused) {{ for (;;) netc_help(job, 1, &wanted); }}
int main() {{
    int64_t *calls[] = {{{calls}}};
    pthread_t helper;
    job[0] = (int64_t)calls;
    return fread(memory, sizeof memory, 1, stdin) != 1 || pthread_create(&helper, 0, help, 0)
        || netc_lead(job, 0, sizeof calls / 8) || fwrite(memory, sizeof memory, 1, stdout) != 1;
}}
"""


def run_under_qemu(graph, inputs, target, tmp_path):
    """The output "y" of the graph's saved module, and its plan."""
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("aarch64-linux-gnu-gcc and qemu-aarch64 are not both on PATH")
    executable = tvm.prepare(graph, target)
    tvm.export(graph, tmp_path / "net.so", target)
    with zipfile.ZipFile(tmp_path / "net.so") as archive:
        table = json.loads(archive.read("netc.json"))["table"]

    signature = executable.signature
    (x, _), (y, shape) = signature.inputs["x"], signature.outputs["y"]
    regions = {0: np.zeros(signature.arena), x: inputs["x"], y: np.zeros(shape)}
    regions |= executable.arrays | executable.weights
    parts = [np.ravel(regions[number], "K").astype(np.float32) for number in range(signature.regions)]
    starts = np.cumsum([0, *map(len, parts)])

    def words(kernel, addresses, sizes):
        places = (f"AT({starts[region] + offset})" for region, offset in addresses)
        return ", ".join([f"(int64_t)netc_{table['kernels'][kernel]}", *places, *map(str, sizes)])

    source = HARNESS.format(
        declarations=", ".join(f"netc_{symbol}()" for symbol in table["kernels"]),
        floats=starts[-1],
        private=table["private"],
        calls=", ".join(f"(int64_t[]){{{words(*call)}}}" for call in table["calls"]),
    )
    command = ["aarch64-linux-gnu-gcc", "-o", tmp_path / "run", "-xc", "-", "-xnone", tmp_path / "net.so"]
    subprocess.run(command, input=source.encode(), check=True)
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / "run"]
    memory = np.frombuffer(subprocess.check_output(qemu, input=np.concatenate(parts).tobytes()), np.float32)
    return memory[starts[y] : starts[y + 1]].reshape(shape), executable


def test_the_neon_build_matches_under_qemu(tmp_path):
    y, _ = run_under_qemu(small_net(), INPUTS, Target(arch="neon", threads=2), tmp_path)
    assert_right({"y": y})


@pytest.mark.parametrize(("precision", "product", "bound"), [("half", Smlal, 0.0023), ("int8", Sdot, 0.07)])
def test_neons_integer_products_match_under_qemu(precision, product, bound, tmp_path):
    """In 8 bits each layer is off by about 0.013, and F(4×4, 3×3) makes the first one's 5 times as large."""
    graph, target = short_net(precision), Target(arch="neon-dot", threads=2, precision=precision)

    y, executable = run_under_qemu(graph, SHORT_INPUTS, target, tmp_path)

    assert product in map(type, products_in(executable))
    assert error(y, evaluate(short_net("fp32"), SHORT_INPUTS)["y"]) < bound


@pytest.mark.parametrize("arch", ["avx512-vnni", "avx2-vnni"])
def test_vnni_builds_multiply_with_their_own_instructions(arch, tmp_path):
    executable = tvm.prepare(mixed_net("int8"), Target(arch=arch, threads=1, precision="int8"))
    half, int8 = (unit for unit in units_of(executable.key)[1:] if isinstance(unit.kernel, IntegerGemm))
    objdump = "x86_64-linux-gnu-objdump" if half.machine.is_foreign else "objdump"

    for unit, instruction in (half, "vpdpwssd"), (int8, "vpdpbusd"):
        (tmp_path / "unit.o").write_bytes(*objects_for([unit]))
        code = subprocess.check_output([objdump, "-d", tmp_path / "unit.o"], text=True)
        assert code.count(instruction) >= unit.kernel.microkernel.accumulators
        assert "vpmadd" not in code


@pytest.mark.parametrize(
    ("system", "arch", "magic", "call"),
    [
        ("win32", "avx2", b"\x64\x86", b"SwitchToThread"),  # COFF for x64.
        ("darwin", "neon", b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01", b"_sched_yield"),  # Mach-O for arm64.
    ],
)
def test_objects_compile_for_other_systems(system, arch, magic, call):
    machine = replace(machine_for(arch, threads=2), system=system)
    driver, *kernels = objects_for(units_of(Executable(lower(small_net(), machine, cpu)).key))
    assert kernels and all(code.startswith(magic) for code in (driver, *kernels))
    assert call in driver
