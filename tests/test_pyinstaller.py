"""An app that PyInstaller freezes has all that netc loads by name, and needs nothing on the PATH."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
APP = """
import numpy as np
import netc
import netc.opencv as cv2
from netc.cli import main

assert main(["compile", "double.prototxt", "-o", "double.onnx"]) == 0
x = np.load("x.npy")
for backend in "onnxruntime", "tvm":
    np.save(backend, netc.load("double.prototxt").compile(backend, threads=1).run({"x": x})["y"])
net = cv2.dnn.readNetFromCaffe("double.prototxt")
net.setInput(cv2.dnn.blobFromImage(x[0, 0]))
np.save("opencv", net.forward())
"""
DOUBLE = """input: "x" input_shape { dim: [1, 1, 2, 3] }
layer { name: "y" type: "Power" bottom: "x" top: "y" power_param { scale: 2 } }"""


def test_a_frozen_app_converts_and_runs_a_net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NETC_CACHE", str(tmp_path / "cache"))  # So that the app has to compile.
    Path("app.py").write_text(APP)
    Path("double.prototxt").write_text(DOUBLE)
    np.save("x.npy", x := np.arange(6, dtype=np.float32).reshape(1, 1, 2, 3))
    unused = [f"--exclude-module={name}" for name in ("cuda", "h5py", "matplotlib", "pygraphviz", "pytest")]

    # PyInstaller cannot see into an editable install, so it is given the folder.
    subprocess.run([sys.executable, "-m", "PyInstaller", "--paths", ROOT, *unused, "app.py"], check=True)
    subprocess.run(["dist/app/app"], check=True, env=os.environ | {"PATH": "", "PYTHONPATH": ""})

    assert Path("double.onnx").exists()
    for name in "onnxruntime", "tvm", "opencv":
        np.testing.assert_array_equal(np.load(f"{name}.npy"), 2 * x)
