"""Running a saved module where TVM's compiler is absent, from Python and from C++."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.gpu.__main__ import add_runtime

ROOT = Path(__file__).parents[3]


def bare_python(folder):
    """The command and the environment of a Python that has only NumPy and what is in `folder`."""
    site = Path(np.__file__).parents[1]
    for path in site.glob("numpy*"):
        (folder / path.name).symlink_to(path)
    return [sys.executable, "-S"], {
        **os.environ,
        "PYTHONPATH": str(folder),
        "LD_LIBRARY_PATH": str(folder / "lib"),
    }


def run_in_python(module, x, folder):
    add_runtime(folder)
    shutil.rmtree(folder / "google")
    python, environment = bare_python(folder)
    script = """if True:
        import importlib.util, sys, numpy
        from netc.backends import tvm
        assert not importlib.util.find_spec("tvm")
        module = tvm.load(sys.argv[1])
        x = numpy.frombuffer(sys.stdin.buffer.read(), "f").reshape(module.inputs["x"])
        sys.stdout.buffer.write(module.run({"x": x})["y"])"""
    command = [*python, "-c", script, module]
    return np.frombuffer(
        subprocess.check_output(command, input=x.tobytes(), env=environment, cwd=folder), "f"
    )


def run_in_cpp(module, x, folder, *libraries):
    """The example, built and run by the commands in the manual."""
    page = (ROOT / "docs/modules.md").read_text()
    build, run = re.search(r"^(g\+\+ .*?)\n(\./run_module .*?)$", page, re.M | re.S).groups()
    places = {
        name.upper(): str(Path(importlib.util.find_spec(name).origin).parent) for name in ("tvm", "tvm_ffi")
    }
    (folder / "examples").symlink_to(ROOT / "examples")
    shutil.copy(module, folder / "edges.so")
    x.tofile(folder / "picture.f32")
    for command in " ".join([build, *libraries]), run:
        subprocess.run(command, shell=True, cwd=folder, env=os.environ | places, check=True)
    return np.fromfile(folder / "edges.f32", "f")
