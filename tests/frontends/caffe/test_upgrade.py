import numpy as np
import pytest

import netc

RELU = 'layer { name: "r" type: "ReLU" bottom: "x" top: "y" }'


def test_an_input_without_a_shape_takes_the_callers():
    net = netc.load(f'input: "x" {RELU}'.encode(), inputs={"x": (2,)})

    assert net.compile("onnxruntime").run({"x": np.array([-1, 2])})["y"].tolist() == [0, 2]


def test_too_few_input_dims_are_refused():
    with pytest.raises(
        netc.Error, match=":2:1: error: there are 3 values of input_dim, but the inputs take 4"
    ):
        netc.load(f'input: "x"\ninput_dim: [1, 2, 3] {RELU}'.encode())


def test_spare_input_dims_are_dropped_as_in_caffe_and_named():
    with pytest.warns(netc.InputWarning, match="5 values of input_dim"):
        net = netc.load(f'input: "x" input_dim: [1, 2, 3, 4, 5] {RELU}'.encode())

    assert net.declared_inputs == {"x": (1, 2, 3, 4)}


def test_an_upgraded_field_keeps_its_line():
    text = b"""input: "x" input_dim: [1, 1, 4, 4]
    layers { bottom: "x" top: "y" layer { name: "c" type: "conv" num_output: 1
        kernelsize: 3
        blobs_lr: 1
        blobs_lr: 2 } }"""

    origin = netc.load(text).model.origins[1]

    assert origin.of("convolution_param.kernel_size").line == 3
    assert origin.of("param.1.lr_mult").line == 5


def test_a_v0_field_of_another_type_is_named():
    text = (
        b'input: "x" input_dim: [1, 1, 4, 4] layers { bottom: "x" top: "y" layer { type: "relu" stride: 2 } }'
    )

    with pytest.warns(netc.InputWarning, match="stride means nothing to a layer of type ReLU"):
        netc.load(text)


def test_only_convolution_and_pooling_may_follow_padding():
    text = b"""input: "x" input_dim: [1, 1, 4, 4]
    layers { bottom: "x" top: "p" layer { type: "padding" pad: 1 } }
    layers { bottom: "p" top: "y" layer { type: "relu" } }"""

    with pytest.raises(netc.Error, match=":3:5: error: only a conv or pool layer"):
        netc.load(text)
