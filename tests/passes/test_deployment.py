"""A net for training, read as the net to deploy."""

import numpy as np
import pytest

import netc
from netc.to_caffe import save
from tests.layers.nets import Net, assert_close, layer, noise

CONV = 'convolution_param { num_output: 2 kernel_size: 1 weight_filler { type: "xavier" } }'
CROP = "transform_param { crop_size: 5 }"
BODY = (
    layer("Convolution", "data", "scores", CONV)
    + layer("ReLU", "scores", "scores", name="relu")
    + layer("Pooling", "scores", "pooled", "pooling_param { global_pooling: true }")
    + layer("Reshape", "label", "flat", "reshape_param { shape { dim: -1 } }")
    + layer("Accuracy", "pooled flat", "accuracy", "include { phase: TEST }")
    + layer("SoftmaxWithLoss", "pooled flat", "loss")
)


def training_net(fields=CROP, kind="Data", body=BODY, weights=None):
    return Net(layer(kind, "", "data label", fields) + body, weights=weights)


def interface(net):
    graph = net.lower().graph
    return {name: x.shape for name, x in graph.inputs.items()}, list(graph.outputs)


@pytest.mark.parametrize(
    ("kind", "fields", "shape"),
    [
        ("Data", CROP, (1, 3, 5, 5)),
        ("Data", f"{CROP} include {{ phase: TRAIN }}", (1, 3, 5, 5)),
        (
            "Data",
            "transform_param { crop_size: 5 mean_value: [1, 2, 3, 4] } data_param { threads: 2 }",
            (1, 4, 5, 5),
        ),
        ("ImageData", "image_data_param { new_height: 4 new_width: 6 is_color: false }", (1, 1, 4, 6)),
        ("ImageData", f"image_data_param {{ new_height: 9 new_width: 9 }} {CROP}", (1, 3, 5, 5)),
        ("AnnotatedData", "transform_param { resize_param { height: 3 width: 7 } }", (1, 3, 3, 7)),
        ("ImageSegData", CROP, (1, 3, 5, 5)),
    ],
)
def test_the_first_top_becomes_the_input_and_the_losses_go(kind, fields, shape):
    assert interface(training_net(fields, kind).load()) == ({"data": shape}, ["pooled"])


def test_the_test_phases_data_layer_counts():
    for_training = layer(
        "Data", "", "data label", "transform_param { crop_size: 9 } include { phase: TRAIN }"
    )
    net = Net(for_training + training_net(f"{CROP} include {{ phase: TEST }}").layers)
    assert interface(net.load())[0] == {"data": (1, 3, 5, 5)}


def test_the_weights_tell_the_channels_and_the_net_goes_back_to_caffe(tmp_path):
    w, x = noise(2, 1, 1, 1), noise(1, 1, 5, 5)
    save(
        Net(layer("Convolution", "data", "scores", CONV), {"data": x}, {"scores": [w, [0, 0]]}).load(),
        tmp_path / "w.prototxt",
    )
    net = netc.load(training_net().text.encode(), tmp_path / "w.caffemodel")
    save(net, tmp_path / "deploy.prototxt")
    for each in net, netc.load(tmp_path / "deploy.prototxt", tmp_path / "deploy.caffemodel"):
        found = each.compile("onnxruntime", threads=1).run({"data": x})
        assert list(found) == ["pooled"]
        assert_close(found["pooled"], np.maximum(x * w[:, 0], 0).max((2, 3), keepdims=True))


def test_what_the_caller_asks_for_comes_first():
    net, labelled = training_net(), {"data": (2, 3, 4, 4), "label": (2,)}
    assert interface(net.load(outputs=["scores"])) == ({"data": (1, 3, 5, 5)}, ["scores"])
    assert interface(net.load(inputs={"data": (2, 3, 4, 4)})) == (labelled, ["accuracy", "loss"])
    assert list(net.load().lower(labelled).graph.outputs) == ["accuracy", "loss"]
    arrays = {name: np.zeros(shape) for name, shape in labelled.items()}
    assert interface(net.load().fitted_to(arrays)) == (labelled, ["accuracy", "loss"])
    assert interface(net.load().fitted_to({"data": arrays["data"]})) == ({"data": (2, 3, 4, 4)}, ["pooled"])


@pytest.mark.parametrize(
    "net",
    [
        training_net(""),
        training_net(kind="VideoData"),
        training_net("transform_param { resize_param { resize_mode: FIT_SMALL_SIZE height: 3 width: 7 } }"),
        training_net(body=BODY + layer("Convolution", "label", "second_stream", CONV)),
    ],
)
def test_a_net_that_does_not_tell_its_input_is_not_guessed_at(net):
    with pytest.raises(netc.Error, match="--shape"):
        net.lower()
