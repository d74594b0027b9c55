"""A module for the CPU needs only TVM's runtime."""

from pathlib import Path

import pytest

from netc.backends import Target, tvm
from netc.backends.tvm.target import native_architectures
from tests.backends.tvm.checking import assert_right
from tests.backends.tvm.deployment import run_in_cpp, run_in_python
from tests.backends.tvm.graphs import INPUTS, small_net


@pytest.mark.parametrize("run", [run_in_python, run_in_cpp])
def test_a_module_runs_without_the_compiler(run, tmp_path):
    tvm.export(small_net(), tmp_path / "net.so", Target(threads=2))
    assert_right({"y": run(tmp_path / "net.so", INPUTS["x"], tmp_path)[None]})


@pytest.mark.skipif("sse4" not in native_architectures(), reason="the module holds x86 code")
def test_the_example_runs_a_module_of_the_first_format(tmp_path):
    assert_right({"y": run_in_cpp(Path(__file__).with_name("format-1.module"), INPUTS["x"], tmp_path)[None]})
