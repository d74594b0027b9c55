"""Weights that are absent or not finite give no results, or say so."""

import numpy as np
import pytest

import netc
from netc import opencv
from netc.classify import Classifier
from netc.detect import Detector
from netc.graph import ops
from netc.layers import REGISTRY, lowers
from netc.module import load_compiled
from tests.export.nets import CLASSIFIER, YOLO, weights_for
from tests.layers.nets import input_layer, layer
from tests.small_net import BLOBS, PROTOTXT, caffemodel

LINEAR = "inner_product_param { num_output: 1 bias_term: false }"


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_weights_that_are_not_finite_are_refused_with_the_layers_name(bad):
    net = netc.load(PROTOTXT.encode(), caffemodel({"conv": [BLOBS["conv"][0], np.float32([bad])]}))
    for use in net.to_onnx, net.compile:
        with pytest.raises(netc.Error, match='layer "conv" has NaN or infinity'):
            use()


def test_a_net_that_gives_nan_gives_no_scores():
    text = input_layer(x=(1, 3, 1, 1)) + layer("Log", "x", "a", "log_param { shift: -1 }")
    with pytest.raises(netc.Error, match='gives NaN in "a"'):
        Classifier(netc.load(text.encode()), backend="onnxruntime")(np.zeros((1, 1, 3), np.uint8))


def forward(text):
    net = opencv.readNetFromCaffe(text)
    net.setInput(np.zeros((1, 3, 8, 8)))
    net.forward()


@pytest.mark.parametrize(
    "use",
    [
        lambda: Detector(netc.load(YOLO)),
        lambda: Classifier(netc.load(CLASSIFIER)),
        lambda: forward(CLASSIFIER),
    ],
)
def test_no_boxes_or_classes_come_from_a_net_without_weights(use):
    with pytest.raises(netc.Error, match="this net has no weights"):
        use()


def test_every_other_way_to_untrained_numbers_says_so(tmp_path):
    net, path = netc.load(CLASSIFIER), tmp_path / "net"
    for use in [
        lambda: net.compile("onnxruntime"),
        lambda: netc.export.save(net, f"{path}.onnx"),
        lambda: load_compiled(f"{path}.onnx"),
        lambda: netc.to_caffe.save(net, f"{path}.prototxt"),
        lambda: netc.load(f"{path}.prototxt", f"{path}.caffemodel").to_onnx(),
    ]:
        with pytest.warns(netc.InputWarning, match="untrained"):
            use()


def test_one_layers_blobs_in_the_prototxt_do_not_make_the_others_trained():
    text = (
        input_layer(x=(1, 1))
        + layer("Bias", "x", "a", "blobs { data: 1 }")
        + layer("InnerProduct", "a", "y", LINEAR)
    )
    with pytest.warns(netc.InputWarning, match='"y" has no weights'):
        netc.load(text.encode()).to_onnx()


@pytest.mark.filterwarnings("error::netc.errors.InputWarning")
def test_a_trained_net_says_nothing():
    netc.load(CLASSIFIER, weights_for(CLASSIFIER)).to_onnx()


def test_a_second_layer_of_one_name_can_neither_load_nor_save_weights():
    text = input_layer(x=(1, 1)) + "".join(
        layer("InnerProduct", *ends, LINEAR, "fc") for ends in ("xa", "ay")
    )
    for use in (
        netc.load(text.encode(), caffemodel({"fc": [np.ones((1, 1))]})).to_onnx,
        lambda: netc.load(text.encode()).lower(trainable=True),
    ):
        with pytest.raises(netc.Error, match=r":3:.* has the name of the layer on line 2"):
            use()


@pytest.mark.parametrize("kind", ["Threshold", "InNumPy"])
def test_a_blob_that_reaches_the_loss_without_a_gradient_is_refused(kind, monkeypatch):
    monkeypatch.setitem(REGISTRY, "InNumPy", None)
    lowers("InNumPy")(lambda _, x: ops.host(x, function=np.tanh, shape=x.shape))

    def step(first="", second=""):
        net = (
            input_layer(x=(1, 1))
            + layer("InnerProduct", "x", "a", LINEAR + first)
            + layer(kind, "a", "b", second)
        )
        solver = f'net_param {{ {net} {layer("EuclideanLoss", "b x")} }} base_lr: 1 lr_policy: "fixed"'
        netc.solver(solver.encode(), backend="onnxruntime").step({"x": np.ones((1, 1))})

    with pytest.raises(netc.Error, match=r'layer "a" cannot learn: .* only through layer "b"'):
        step()
    step(first="param { lr_mult: 0 }")
    step(second="propagate_down: false")
