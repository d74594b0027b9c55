"""Nothing in a layer that is replaced or cut away stops a conversion. In a layer that is used, it does."""

import pytest

import netc
from tests.layers.nets import input_layer, layer

RELU = layer("ReLU", "x", "y")
SHAPE = {"x": (1, 3, 4, 4)}
FAULTS = [
    "data_param { spindles: 1 }",
    "fork_param { anything: [1, 2] }",
    "data_param { backend: ROCKSDB }",
    "data_param { batch_size: -1 }",
    'data_param { batch_size: "all" }',
    "data_param { source { a: 1 } }",
    "data_param { batch_size: 1 batch_size: 2 }",
    "data_param { source: 'D:/\udcca\udcfd/list.txt' }",
    "clip_param { min: 0 }",
]


def ends(text, **options):
    graph = netc.load(text.encode(errors="surrogateescape"), **options).to_onnx().graph
    return [tensor.name for tensor in (*graph.input, *graph.output)]


@pytest.mark.parametrize("kind", ["Data", "ForkData"])
@pytest.mark.parametrize("fault", FAULTS, ids=ascii)
def test_a_replaced_data_layer_may_hold_anything(kind, fault):
    assert ends(layer(kind, "", "x label more", fault) + RELU, inputs=SHAPE, outputs=["y"]) == ["x", "y"]


@pytest.mark.parametrize(
    "tail",
    [
        *(layer("ReLU", "y", "z", fault) for fault in FAULTS),
        layer("Eltwise", "y absent", "z"),
        layer("ReLU", "y", "z") + layer("ReLU", "y", "z"),
        layer("Bias", "y", "z", "blobs { shape { dim: 3 } data: 1 }"),
        layer("Bias", "y", "z", "blobs { shape { dim: 3 } data: [1, nan, 3] }"),
        layer("HDF5Output", "y", ""),
    ],
    ids=ascii,
)
def test_a_fault_counts_only_if_its_layer_is_needed(tail):
    text = input_layer(**SHAPE) + RELU + tail
    assert ends(text, outputs=["y"]) == ["x", "y"]
    with pytest.raises(netc.Error, match=r"<model>:[34]:"):
        ends(text)


def test_an_old_layer_of_a_forks_type_may_be_replaced():
    text = 'layers { type: IMAGE_SEG_DATA top: "x" } layers { type: RELU bottom: "x" top: "y" }'
    assert ends(text, inputs=SHAPE) == ["x", "y"]
    with pytest.raises(netc.Error, match='"IMAGE_SEG_DATA", which netc does not support'):
        ends(text)


def test_a_shapeless_input_beside_an_input_layer_is_dropped():
    assert ends('input: "x"\n' + input_layer(**SHAPE) + RELU) == ["x", "y"]


@pytest.mark.parametrize("shape", ["shape { dim: [1, 3, 4, 4] }", "num: 1 channels: 3 height: 4 width: 4"])
def test_dummy_data_stands_for_the_input_of_a_net_that_has_no_other(shape):
    dummy = layer("DummyData", "", "x", f"dummy_data_param {{ {shape} }}")
    assert ends(dummy + RELU) == ["x", "y"]
    assert ends(input_layer(z=SHAPE["x"]) + dummy + layer("Eltwise", "x z")) == ["z", "y"]
