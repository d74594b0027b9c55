"""Python layers through the commands, and which modules a model file can reach."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from netc import caffe
from netc.cli import main
from netc.eager import allow_modules

LAYERS = """
import numpy as np
from netc import caffe

open("imported", "w").close()

class Line(caffe.Layer):
    def setup(self, bottom, top):
        self.counts = iter([2, 3] * 1000)
    def reshape(self, bottom, top):
        self.x = np.linspace(-1, 1, next(self.counts))[:, None]
        for blob in top:
            blob.reshape(*self.x.shape)
    def forward(self, bottom, top):
        top[0].data[...], top[1].data[...] = self.x, 6 * self.x + 3

class Gain(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(1)
        self.blobs[0].data[...] = float(self.param_str)
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)
    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data * self.blobs[0].data
    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = top[0].diff * self.blobs[0].data

class Plain:
    pass
"""
INPUT = 'input: "x" input_shape { dim: 2 }'
GAIN = """layer { name: "y" type: "Python" bottom: "x" top: "y"
    python_param { module: "own_layers" layer: "Gain" param_str: "3" } }"""
TRAINING = f"""
layer {{ name: "data" type: "Python" top: "in" top: "target"
    python_param {{ module: "own_layers" layer: "Line" }} }}
layer {{ name: "fit" type: "InnerProduct" bottom: "in" top: "x" inner_product_param {{ num_output: 1 }} }}
{GAIN}
layer {{ name: "loss" type: "EuclideanLoss" bottom: "y" bottom: "target" top: "loss" }}
"""
SCRIPT = """
import caffe
print(caffe.Net("net.prototxt", caffe.TEST).forward(x=caffe.io.np.ones(2))["y"])
"""


@pytest.fixture(autouse=True)
def files(fresh_process, tmp_path, monkeypatch):
    Path("own_layers.py").write_text(LAYERS)
    Path("net.prototxt").write_text(INPUT + GAIN)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])


def netc_python(*words):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-m", "netc", "python", *words]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def test_a_model_file_imports_nothing_until_its_module_is_named():
    Path("script.py").write_text(SCRIPT)
    refused = netc_python("script.py")
    assert refused.returncode == 1 and "--layers own_layers" in refused.stderr
    assert 'script.py", line 3' in refused.stderr and not Path("imported").exists()
    Path("caffe").mkdir()
    Path("caffe/model_libs.py").write_text("from caffe import layers")
    Path("script.py").write_text(SCRIPT + "from caffe.model_libs import layers")
    done = netc_python("--layers", "own_layers", "script.py")
    assert (done.returncode, done.stdout) == (0, "[3. 3.]\n")


def test_a_script_is_the_module_of_its_own_name_also_in_a_spawned_process():
    Path("own_layers.py").write_text(f"""{LAYERS.replace("from netc ", "")}
import multiprocessing, sys
if __name__ == "__main__":
    print(sys.argv[1:], caffe.Net("net.prototxt", caffe.TEST).forward(x=np.ones(2))["y"])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        sys.exit(pool.apply_async(abs, [-5]).get(60))
""")
    done = netc_python("-m", "own_layers", "--layers", "-h")
    assert (done.returncode, done.stdout) == (5, "['--layers', '-h'] [3. 3.]\n")


@pytest.mark.parametrize("name", ["Plain", "np", "Missing"])
def test_only_a_subclass_of_layer_is_called(name):
    allow_modules(["own_layers"])
    Path("net.prototxt").write_text(INPUT + GAIN.replace("Gain", name))
    with pytest.raises(netc.Error, match=f'"{name}" of "own_layers" to be a subclass'):
        caffe.Net("net.prototxt", caffe.TEST)


def test_train_and_test_take_the_layers_as_a_plugin(capsys):
    Path("net.prototxt").write_text(TRAINING)
    Path("solver.prototxt").write_text(
        "net: 'net.prototxt' base_lr: 0.1 lr_policy: 'fixed' max_iter: 30 test_iter: 1 test_interval: 30"
        " snapshot: 28"
    )
    assert main(["train", "solver.prototxt"]) == 1 and not Path("imported").exists()
    training = ["train", "solver.prototxt", "--plugin", "own_layers.py", "--no-chart"]
    assert main(training) == 0
    assert main([*training, "--snapshot", "solver_iter_28.solverstate", "--overwrite"]) == 0
    trained = caffe.Net("net.prototxt", "solver_iter_30.caffemodel", caffe.TEST)
    assert_allclose([blob.data.item() for blob in trained.params["fit"]], [2, 1], rtol=1e-4)
    capsys.readouterr()
    testing = "test net.prototxt -w solver_iter_30.caffemodel --iterations 2 --json --plugin own_layers.py"
    assert main(testing.split()) == 0 and json.loads(capsys.readouterr().out)["loss"] < 1e-8


def test_a_compiled_net_calls_the_layer_with_its_weights(backend):
    allow_modules(["own_layers"])
    net = caffe.Net("net.prototxt", caffe.TEST)
    net.params["y"][0].data[...] = 5
    net.save("net.caffemodel")
    module = netc.load("net.prototxt", "net.caffemodel").compile(backend)
    assert_allclose(module.run({"x": np.array([1, 2])})["y"], [5, 10])
