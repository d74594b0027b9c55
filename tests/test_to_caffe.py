"""Nets written back as Caffe's files, read again by netc and by real Caffe."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from netc import to_caffe
from netc.cli import main
from netc.graph.evaluate import evaluate
from tests.small_net import PROTOTXT, caffemodel, conv, data
from tests.zoo.case import TOLERANCE, Case

CASES = sorted(Path(__file__).with_name("zoo").glob("*/unit-*"))

FORWARD = """
import caffe, numpy
net = caffe.Net("net.prototxt", caffe.TEST, weights="net.caffemodel")
numpy.savez("out.npz", **net.forward(**numpy.load("in.npz")))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(net):
    to_caffe.save(net, "net.prototxt", "net.caffemodel")


def forward_in_caffe(caffe, then="", **inputs):
    np.savez("in.npz", **inputs)
    subprocess.run([caffe / "python", "-c", FORWARD + then], check=True)
    with np.load("out.npz") as blobs:
        return dict(blobs)


@pytest.mark.filterwarnings("ignore::netc.InputWarning")
@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_net_that_was_written_gives_the_originals_results(path, tmp_path, monkeypatch):
    case = Case.load(path)
    shapes = {name: array.shape for name, array in case.inputs().items()}
    dialect = {"alexeyab": "alexeyab", "pjreddie": "pjreddie-cpu"}.get(case.spec["dialect"])
    options = {"outputs": case.spec["outputs"], "stages": case.spec.get("stages", ()), "dialect": dialect}
    original = netc.load(case.model, case.weights(tmp_path), inputs=shapes, **options)

    monkeypatch.chdir(path)  # A layer may name a file of its own.
    written = tmp_path / "net.prototxt", tmp_path / "net.caffemodel"
    to_caffe.save(original, *written)
    copy = netc.load(*written, outputs=case.spec["outputs"])

    assert copy.model.preprocessing == original.model.preprocessing
    for name, blob in evaluate(copy.lower().graph, case.inputs()).items():
        assert case.error(name, blob) <= case.spec.get("tolerance", TOLERANCE), name


def test_the_mean_file_of_a_data_layer_that_became_an_input_is_kept():
    source = '"Data" transform_param { mean_file: "my données/100%.binaryproto" scale: 0.5 }'

    save(netc.load(PROTOTXT.replace('"Input"', source).encode(), caffemodel(), inputs={"data": (1, 2, 4, 5)}))

    steps = netc.load("net.prototxt").model.preprocessing
    assert (steps.mean_file, steps.scale) == ("my données/100%.binaryproto", 0.5)


def test_initial_values_are_not_read_back_as_trained(capsys):
    save(netc.load(PROTOTXT.encode()))

    assert main(["compile", "net.prototxt", "-o", "net.onnx"]) == 0
    assert "net.caffemodel: warning: these are only initial values" in capsys.readouterr().err
    assert netc.load("net.prototxt", caffemodel()).trained


def test_real_caffe_runs_a_training_net_that_was_filtered_reshaped_and_cut(caffe):
    text = PROTOTXT.replace('"Input" top: "data"', '"Data" top: "data" top: "label"')
    text = text.replace("scale: 2 }", "scale: 2 } include { min_level: 3 }")
    x = data((2, 2, 4, 5))

    save(netc.load(text.encode(), caffemodel(), inputs={"data": x.shape}, outputs=["twice"], level=3))

    blobs = forward_in_caffe(caffe, data=x)
    assert list(blobs) == ["twice"]
    assert_allclose(blobs["twice"], 2 * conv(x), atol=1e-5)


def test_real_caffe_runs_a_darknet_classifier(caffe):
    cfg = b"""[net]\nwidth=8\nheight=8\nchannels=3
[convolutional]\nbatch_normalize=1\nfilters=4\nsize=3\npad=1\nactivation=leaky
[convolutional]\nfilters=4\nsize=1\nactivation=logistic
[shortcut]\nfrom=-2\nactivation=linear
[maxpool]\nsize=2\nstride=2
[avgpool]
[softmax]
"""
    net, x = netc.load(cfg), data((1, 3, 8, 8))
    save(net)

    (theirs,) = forward_in_caffe(caffe, data=x).values()
    (ours,) = evaluate(net.lower().graph, {"data": x}).values()
    assert_allclose(ours, theirs, atol=1e-5)


def test_caffes_own_hdf5_with_a_partly_shared_layer_is_read(caffe):
    layer = """layer { name: "%s" type: "InnerProduct" bottom: "%s" top: "%s" param { name: "w" }
        inner_product_param { num_output: 3 weight_filler { type: "xavier" }
                              bias_filler { type: "gaussian" } } }"""
    text = 'input: "x" input_shape { dim: [2, 3] }' + layer % ("a", "x", "a") + layer % ("b", "a", "b")
    save(netc.load(text.encode()))

    theirs = forward_in_caffe(caffe, 'net.save_hdf5("net.h5")', x=data((2, 3)))

    ours = evaluate(netc.load(text.encode(), "net.h5").lower().graph, {"x": data((2, 3))})
    assert_allclose(ours["b"], theirs["b"], atol=1e-5)
