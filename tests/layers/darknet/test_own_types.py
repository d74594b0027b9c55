"""netc's layers for Darknet leave those of Caffe's forks alone, and are still found in released IR files."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from netc.graph.evaluate import evaluate
from netc.layers import REGISTRY, lowers
from netc.layers.own_types import PREFIX
from tests.frontends.darknet.nets import cfg, forward, weights_for

OWN_TYPES = [name.removeprefix(PREFIX) for name in REGISTRY if name.startswith(PREFIX)]

# Commit 49d0b33 wrote released_ir/PHASE.prototxt from these and `weights_for`, with `netc compile --phase`.
RELEASED_IR = Path(__file__).with_name("released_ir")
SOURCES = {
    "test": "[crop] crop_width=6 crop_height=6 [conv] filters=4 coordconv=1 activation=mish [lrn] size=3"
    " [conv] filters=4 xnor=1 activation=linear [shortcut] from=1 weights_type=per_feature"
    " weights_normalization=relu [max] size=2 antialiasing=1 [reorg] stride=2 [max] maxpool_depth=1"
    " out_channels=2 [history] history_size=2 [local] filters=2 size=3 [rnn] output=2 [gru] output=2"
    " [lstm] output=2 [implicit] filters=2 [route] layers=-1,-2 [conv] filters=6 [yolo] classes=1",
    "train": "[conv] filters=6 size=4 stride=4 [l2norm] [yolo] classes=1 [route] layers=1 [region] classes=1"
    " [route] layers=1 [detection] side=2 coords=4 [conn] output=2 [softmax] tree=two.tree"
    " [logistic] [cost]",
}


def one_layer(type, fields=""):
    layer = f'name: "y" type: "{type}" bottom: "data" top: "y" {fields}'
    return f'input: "data" input_shape {{ dim: [2, 2, 1, 2] }} layer {{ {layer} }}'.encode()


X = np.arange(1.0, 9).reshape(2, 2, 1, 2)


def test_a_forks_normalization_gives_each_item_a_length_of_one():
    lengths = np.sqrt([30, 174]).reshape(2, 1, 1, 1)
    assert_allclose(forward(one_layer("Normalization"), None, X), X / lengths, 1e-6)


@pytest.mark.parametrize(
    ("type", "fields"),
    [
        *((type, "") for type in OWN_TYPES if type not in REGISTRY),
        ("RegionLoss", "region_loss_param { side: 13 }"),
        ("Region", "region_param { classes: 20 }"),
    ],
)
def test_a_forks_layer_is_not_taken_for_netcs(type, fields):
    with pytest.raises(netc.Error, match=f'type "{type}", which netc does not support'):
        netc.load(one_layer(type, fields)).lower()


def test_the_prefix_asks_for_netcs():
    assert_allclose(forward(one_layer("Darknet:L2Norm"), None, X), X / np.hypot(X[:, :1], X[:, 1:]), 1e-6)


def test_a_plugin_for_a_forks_layer_leaves_cfgs_alone(request):
    lowers("Yolo")(lambda layer, x: x * 2)
    request.addfinalizer(lambda: REGISTRY.pop("Yolo"))

    assert_allclose(forward(one_layer("Yolo"), None, X), 2 * X)
    head = cfg("[yolo] classes=1", "width=1 height=1 channels=6")
    assert_allclose(forward(head, None, np.zeros((1, 6, 1, 1))), [[[0.5] * 5 + [0.25]]])


def test_the_released_files_have_every_type_of_their_time():
    text = "".join(path.read_text() for path in RELEASED_IR.glob("*.prototxt"))
    assert {type for type in OWN_TYPES if f'type: "{type}"' not in text} == {
        "CrossBatchNorm",
        "DropBlock",
        "Select",
    }


@pytest.mark.parametrize("phase", SOURCES)
def test_a_released_ir_file_gives_the_results_of_its_cfg(phase, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("two.tree").write_text("a -1\nb -1\n")
    text, stem = cfg(SOURCES[phase]), RELEASED_IR / phase
    nets = (text, weights_for(text)), (stem.with_suffix(".prototxt"), stem.with_suffix(".caffemodel"))
    graphs = [netc.load(*files, phase=phase).lower().graph for files in nets]
    inputs = {name: np.full(x.shape, 0.5, np.float32) for name, x in graphs[0].inputs.items()}
    inputs["data"] = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)
    if phase == "train":
        inputs["boxes"][..., 4] = 0

    expected, found = (evaluate(graph, inputs) for graph in graphs)

    assert list(found) == list(expected)
    for name in expected:
        assert_allclose(found[name], expected[name], 1e-6, equal_nan=False)
