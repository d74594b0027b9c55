"""Code for another family of processors."""

import shutil
import subprocess

import numpy as np
import pytest

from netc.backends import Target, tvm
from netc.backends.tvm.codegen import cache
from tests.backends.tvm.checking import assert_right
from tests.backends.tvm.graphs import INPUTS, small_net

# Reads an image of all memory, makes the calls in TVM's convention, and writes the image back.
HARNESS = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
struct any { int32_t type, unused; int64_t value; };
int __tvm_ffi_run(void *, struct any *, int32_t, struct any *);
void TVMFFIErrorSetRaisedFromCStrParts(void) { abort(); }
int main(int argc, char **argv) {
    size_t size = atol(argv[1]);
    void *memory = aligned_alloc(64, size);
    struct any result, args[] = {{4, 0, (int64_t)memory}, {1, 0, 0}, {1, 0, 0}, {1, 0, atol(argv[2])}};
    return fread(memory, size, 1, stdin) != 1 || __tvm_ffi_run(0, args, 4, &result)
        || fwrite(memory, size, 1, stdout) != 1;
}
"""


def test_the_neon_build_matches_under_qemu(tmp_path):
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("aarch64-linux-gnu-gcc and qemu-aarch64 are not both on PATH")
    executable = tvm.prepare(small_net(), Target(threads=1, arch="neon"))
    (tmp_path / "net.so").write_bytes(cache.library_for(executable))
    command = ["aarch64-linux-gnu-gcc", "-rdynamic", "-o", tmp_path / "run", "-xc", "-", "-xnone"]
    subprocess.run([*command, tmp_path / "net.so"], input=HARNESS.encode(), check=True)

    signature = executable.signature
    (x, _), (y, shape) = signature.inputs["x"], signature.outputs["y"]
    regions = {
        0: np.zeros(signature.arena),
        x: INPUTS["x"],
        y: np.zeros(shape),
        **executable.arrays,
        **executable.weights,
    }
    parts = [np.ravel(regions[number], "K").astype(np.float32) for number in range(signature.regions)]
    starts = np.cumsum([2 * len(parts), *map(len, parts)])
    image = starts[:-1].astype(np.int64).tobytes() + np.concatenate(parts).tobytes()
    qemu = [
        "qemu-aarch64",
        "-L",
        "/usr/aarch64-linux-gnu",
        tmp_path / "run",
        str(len(image)),
        str(signature.calls),
    ]
    memory = np.frombuffer(subprocess.check_output(qemu, input=image), np.float32)

    assert_right({"y": memory[starts[y] : starts[y + 1]].reshape(shape)})
