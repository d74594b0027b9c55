"""Compiled modules on disk: the cache, .so files, and other processors."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import netc
from netc.backends import tvm
from netc.backends.tvm import cache, compiler
from netc.backends.tvm.machine import native_architectures
from netc.cli import main
from netc.graph import Graph, Window, ops
from netc.graph.evaluate import evaluate
from tests.backends.tvm.test_kernels import noise


def small_net():
    x = ops.input(name="x", shape=(1, 3, 20, 22))
    y = ops.mish(ops.conv(x, ops.as_value(noise(34, 3, 3, 3) / 5), window=Window.of((3, 3), 1, 1)))
    y = ops.conv(y, ops.as_value(noise(34, 34, 3, 3) / 17), window=Window.of((3, 3), 1, 1)) + y
    y = ops.conv(y, ops.as_value(noise(34, 1, 3, 3) / 3), window=Window.of((3, 3), 2), groups=34)
    y = ops.max_pool(y, window=Window.of((3, 3), 2)).reshape(1, -1)
    return Graph({"x": x}, {"y": ops.softmax(y @ ops.as_value(noise(7, y.size).T / 30), axis=1)})


INPUTS = {"x": noise(1, 3, 20, 22)}


def assert_right(outputs):
    np.testing.assert_allclose(outputs["y"], evaluate(small_net(), INPUTS)["y"], rtol=1e-4)


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """An empty cache, and the list of what has been compiled since."""
    monkeypatch.setenv("NETC_CACHE", str(tmp_path / "cache"))
    sources, compile_library = [], compiler.compile_library
    monkeypatch.setattr(compiler, "compile_library", lambda s: sources.append(s) or compile_library(s))
    return sources


def doubling(size=5, factor=2.0):
    x = ops.input(name="x", shape=(size,))
    return tvm.build(Graph({"x": x}, {"y": x * np.full(size, factor)})).run({"x": np.ones(size, "f")})["y"][0]


def test_other_weights_reuse_the_module_and_other_shapes_do_not(compilations):
    assert (doubling(), doubling(factor=3), len(compilations)) == (2, 3, 1)
    assert (doubling(size=6), len(compilations)) == (2, 2)


def test_a_damaged_entry_is_compiled_again(compilations, tmp_path):
    doubling()
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert (doubling(), doubling(), len(compilations)) == (2, 2, 2)


def test_the_cache_is_private_and_is_not_trusted_otherwise(compilations, tmp_path):
    doubling()
    assert (tmp_path / "cache").stat().st_mode & 0o777 == 0o700
    (tmp_path / "cache").chmod(0o777)
    assert (doubling(), len(compilations)) == (2, 2)


def test_the_cache_drops_its_oldest_entries(compilations, tmp_path, monkeypatch):
    doubling()
    (oldest,) = (tmp_path / "cache").iterdir()
    os.utime(oldest, (0, 0))
    monkeypatch.setattr(cache, "MOST_BYTES", oldest.stat().st_size * 1.5)
    doubling(size=6)
    assert len(list((tmp_path / "cache").iterdir())) == 1 and not oldest.exists()


def test_a_cache_that_cannot_be_written_is_done_without(compilations, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert doubling() == 2


def test_threads_share_a_program_and_keep_their_cores():
    program, cores = tvm.build(small_net(), threads=2), os.sched_getaffinity(0)
    with ThreadPoolExecutor(3) as pool:
        for outputs in pool.map(program.run, [INPUTS] * 9):
            assert_right(outputs)
    assert_right(program.run(INPUTS))
    assert os.sched_getaffinity(0) == cores


def test_a_thread_that_leaves_the_callers_core_may_return_to_it():
    program, cores = tvm.build(small_net(), threads=2), os.sched_getaffinity(0)

    def chase():
        before = set(Path("/proc/self/task").iterdir())
        program.run(INPUTS)
        team = set(Path("/proc/self/task").iterdir()) - before
        for core in [*cores] * 4:
            os.sched_setaffinity(0, {core})
            program.run(INPUTS)
        return [os.sched_getaffinity(int(thread.name)) for thread in team]

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(chase).result() == [cores] * (len(cores) > 1)


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    path = tmp_path_factory.mktemp("module") / "net.so"
    tvm.export(small_net(), path, threads=2)
    return path


@pytest.mark.parametrize("threads", [None, 1])
def test_a_saved_module_runs(module, threads):
    assert_right(tvm.load(module, threads).run(INPUTS))


def test_a_saved_module_runs_without_the_compiler(module):
    script = "import sys; from netc.backends import tvm; tvm.load(sys.argv[1]); print('tvm' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, module], text=True) == "False\n"


@pytest.mark.skipif("sse4" not in native_architectures(), reason="the module holds x86 code")
def test_a_module_of_the_first_format_still_runs():
    """It was saved from `small_net`, for sse4."""
    assert_right(tvm.load(Path(__file__).with_name("format-1.module")).run(INPUTS))


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-50], lambda b: b[:5000] + b"?" * 9 + b[5009:], lambda b: b""]
)
def test_a_damaged_module_is_refused(module, tmp_path, damage):
    (tmp_path / "net.so").write_bytes(damage(module.read_bytes()))
    with pytest.raises(netc.Error, match=r"(?s)net\.so.*Compile it again"):
        tvm.load(tmp_path / "net.so")


def test_a_module_compiled_without_weights_says_so(tmp_path):
    (tmp_path / "net.cfg").write_text("[net]\nwidth=4\nheight=4\nchannels=3\n[convolutional]\n")
    assert main(["compile", str(tmp_path / "net.cfg"), "-o", str(tmp_path / "net.so")]) == 0
    with pytest.warns(netc.InputWarning, match="untrained"):
        tvm.load(tmp_path / "net.so")


def test_numpy_work_cannot_be_saved(tmp_path):
    x = ops.input(name="x", shape=(9,))
    with pytest.raises(netc.Error, match="runs in NumPy"):
        tvm.export(Graph({"x": x}, {"y": ops.top_k(x, axis=0, k=2)}), tmp_path / "net.so")
    assert not list(tmp_path.iterdir())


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
    executable = tvm.prepare(small_net(), threads=1, arch="neon")
    (tmp_path / "net.so").write_bytes(cache.library_for(executable.source))
    command = ["aarch64-linux-gnu-gcc", "-rdynamic", "-o", tmp_path / "run", "-xc", "-", "-xnone"]
    subprocess.run([*command, tmp_path / "net.so"], input=HARNESS.encode(), check=True)

    layout = executable.layout
    (x, _), (y, shape) = layout.inputs["x"], layout.outputs["y"]
    regions = {
        0: np.zeros(layout.arena),
        x: INPUTS["x"],
        y: np.zeros(shape),
        **executable.arrays,
        **executable.weights,
    }
    parts = [np.ravel(regions[number], "K").astype(np.float32) for number in range(layout.regions)]
    starts = np.cumsum([2 * len(parts), *map(len, parts)])
    image = starts[:-1].astype(np.int64).tobytes() + np.concatenate(parts).tobytes()
    qemu = [
        "qemu-aarch64",
        "-L",
        "/usr/aarch64-linux-gnu",
        tmp_path / "run",
        str(len(image)),
        str(layout.calls),
    ]
    memory = np.frombuffer(subprocess.check_output(qemu, input=image), np.float32)

    assert_right({"y": memory[starts[y] : starts[y + 1]].reshape(shape)})
