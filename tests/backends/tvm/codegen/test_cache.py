"""The cache of compiled kernels, in the process and on disk."""

import os
import subprocess
import sys

import numpy as np
import pytest

from netc.backends import tvm
from netc.backends.tvm.codegen import cache
from netc.backends.tvm.cpu import table
from netc.backends.tvm.cpu.units import KernelUnit
from netc.graph import Graph, ops
from tests.backends.tvm.deployment import ROOT


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """An empty cache, and the list of the kernels that have been compiled since."""
    monkeypatch.setenv("NETC_CACHE", str(tmp_path / "cache"))
    table.loaded.cache_clear()
    units, functions = [], KernelUnit.functions
    monkeypatch.setattr(KernelUnit, "functions", lambda unit: units.append(unit) or functions(unit))
    return units


def scaling(size=5, factor=2.0):
    """What it gives for 1, in a process that has loaded no kernel."""
    table.loaded.cache_clear()
    x = ops.input(name="x", shape=(size,))
    return tvm.build(Graph({"x": x}, {"y": x * np.full(size, factor)})).run({"x": np.ones(size, "f")})["y"][0]


def chain(layers):
    y = x = ops.input(name="x", shape=(3, 4))
    for _ in range(layers):
        y = y @ ops.as_value(np.roll(np.eye(4, dtype="f"), 1, axis=1))
    return tvm.build(Graph({"x": x}, {"y": y})).run({"x": np.eye(3, 4, dtype="f")})["y"]


def test_other_weights_reuse_a_kernel_and_other_shapes_do_not(compiled):
    assert (scaling(), scaling(factor=3), len(compiled)) == (2, 3, 1)
    assert (scaling(size=6), len(compiled)) == (2, 2)


def test_more_layers_of_known_kernels_need_neither_the_compiler_nor_the_disk(compiled, monkeypatch):
    chain(3)
    monkeypatch.setattr(table, "objects_for", None)
    np.testing.assert_array_equal(chain(201), np.eye(3, 4, 1))


def test_a_kernel_outlives_the_cache_while_a_module_uses_it(compiled):
    x = ops.input(name="x", shape=(2,))
    program = tvm.build(Graph({"x": x}, {"y": x + x}))
    scaling()
    assert program.run({"x": np.ones(2, "f")})["y"].tolist() == [2, 2]


@pytest.mark.parametrize("damage", [lambda own, other: own[:-100], lambda own, other: other, lambda *_: b""])
def test_a_damaged_entry_is_compiled_again(compiled, tmp_path, damage):
    scaling(), scaling(size=6)
    own, other = (tmp_path / "cache" / f"{unit.name}.module" for unit in compiled)
    own.write_bytes(damage(own.read_bytes(), other.read_bytes()))
    assert (scaling(), scaling(), len(compiled)) == (2, 2, 3)


def test_the_cache_is_private_and_is_not_trusted_otherwise(compiled, tmp_path):
    scaling()
    assert (tmp_path / "cache").stat().st_mode & 0o777 == 0o700
    (tmp_path / "cache").chmod(0o777)
    assert (scaling(), len(compiled)) == (2, 2)


def test_the_cache_drops_its_oldest_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("NETC_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    entries = cache.Cache()
    for age, name in enumerate("ab"):
        entries.write(name, bytes(1000))
        os.utime(tmp_path / f"{name}.module", (age, age))
    entries.read("a")
    entries.write("c", bytes(1000))
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "c"]


def test_a_cache_that_cannot_be_written_is_done_without(compiled, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert scaling() == 2


def test_a_net_needs_no_program_and_no_torch_and_once_cached_no_compiler(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    script = """if True:
        import importlib.util, sys
        from netc.backends import tvm
        from tests.backends.tvm import checking, graphs
        assert tvm.available()
        checking.assert_right(tvm.build(graphs.small_net()).run(graphs.INPUTS))
        assert importlib.util.find_spec("torch") and sys.excepthook is sys.__excepthook__
        print("tvm" in sys.modules)"""
    paths = {"PATH": "", "NETC_CACHE": str(tmp_path / "cache"), "PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
    for compiles in "True", "False":
        output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | paths, text=True)
        assert output.strip() == compiles
