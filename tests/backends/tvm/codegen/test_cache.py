"""The cache of compiled libraries."""

import os

import numpy as np
import pytest

from netc.backends import tvm
from netc.backends.tvm.codegen import cache
from netc.graph import Graph, ops


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """An empty cache, and the list of what has been compiled since."""
    monkeypatch.setenv("NETC_CACHE", str(tmp_path / "cache"))
    sources, compile_library = [], cache.compile_library
    monkeypatch.setattr(cache, "compile_library", lambda s: sources.append(s) or compile_library(s))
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
    monkeypatch.setattr(cache, "MAX_BYTES", oldest.stat().st_size * 1.5)
    doubling(size=6)
    assert len(list((tmp_path / "cache").iterdir())) == 1 and not oldest.exists()


def test_a_cache_that_cannot_be_written_is_done_without(compilations, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert doubling() == 2
