from functools import partial

import numpy as np
import pytest

import netc
from tests.layers.nets import Net, input_layer, layer


def side_output(pad, factor):
    """As in HED: a padded convolution, pooling, bilinear upsampling, and a bare Crop back to the input."""
    fixed = 'num_output: 1 bias_term: false weight_filler { type: "%s" value: 1 }'
    up = f"convolution_param {{ {fixed % 'bilinear'} kernel_size: {2 * factor} stride: {factor} }}"
    return (
        layer("Convolution", "x", "a", f"convolution_param {{ {fixed % 'constant'} kernel_size: 3 {pad} }}")
        + layer("Pooling", "a", "b", f"pooling_param {{ pool: AVE kernel_size: {factor} stride: {factor} }}")
        + layer("Deconvolution", "b", "c", up)
        + layer("Crop", "c x", "y")
    )


@pytest.mark.parametrize(("pad", "factor"), [("pad: 35", 2), ("pad: 35", 16), ("pad_h: 4 pad_w: 9", 4)])
def test_a_spot_stays_where_it_was(pad, factor):
    x = np.zeros((1, 1, 96, 96))
    x[..., 40:56, 32:48] = 1
    y = Net(side_output(pad, factor), {"x": x}).run(dialect="hed")["y"][0, 0]
    centre = [(y * place).sum() / y.sum() for place in np.indices(y.shape)]
    assert centre == pytest.approx([47.5, 39.5], abs=0.3)


def offsets(text, **options):
    return [*netc.load(text.encode(), **options).proto.layer[-1].crop_param.offset]


OLD_INPUT = 'input: "x" input_dim: [1, 1, 8, 8]\n'


def test_a_first_layer_that_pads_by_more_than_its_kernel_tells_the_fork():
    for start in OLD_INPUT, input_layer(x=(1, 1, 8, 8)):
        assert offsets(start + side_output("pad: 35", 2)) == [35, 35]
        assert offsets(start + side_output("pad: 35", 2), dialect="bvlc") == []


def test_what_only_bvlc_has_tells_bvlc():
    assert offsets(input_layer(x=(1, 1, 8, 8)) + side_output("pad: 1", 2)) == []
    assert offsets(OLD_INPUT + layer("Crop", "x x", "z", "crop_param {}") + side_output("pad: 35", 2)) == []


def test_a_file_that_does_not_tell_is_refused_with_both_readings():
    text = OLD_INPUT + side_output("pad: 1", 2)
    with pytest.raises(netc.Error, match=r"(?s)BVLC's Caffe takes 0.*take \[1, 1\].*--dialect"):
        offsets(text)
    assert (offsets(text, dialect="hed"), offsets(text, dialect="bvlc")) == ([1, 1], [])
    assert netc.load(text.encode(), outputs=["c"]).to_onnx().graph.output[0].name == "c"


def test_a_net_that_is_written_back_keeps_its_reading(tmp_path):
    net = netc.load((OLD_INPUT + side_output("pad: 35", 2)).encode(), dialect="bvlc")
    netc.to_caffe.save(net, tmp_path / "net.prototxt")
    assert offsets((tmp_path / "net.prototxt").read_text()) == []


def test_the_forks_loss_weighs_each_class_by_the_others_share():
    x, target = np.float32([[1, -2, 0.5, 3, -1]]), np.float32([[1, 0, 0, 0, 0.5]])
    text = layer("Parameter", "", "x", "parameter_param { shape { dim: [1, 5] } }")
    net = Net(text + layer("SigmoidCrossEntropyLoss", "x t"), {"t": target}, {"x": [x]}, "train")
    net.load = partial(net.load, dialect="hed")
    p = 1 / (1 + np.exp(-x[0]))

    found = net.step()

    assert found["y"] == pytest.approx(-0.75 * np.log(p[0]) - 0.25 * np.log(1 - p[1:4]).sum())
    assert found["d x 0"][0] == pytest.approx((p - target[0]) * [0.75, 0.25, 0.25, 0.25, 1])


def test_bottoms_of_different_strides_are_refused():
    text = layer("Pooling", "x", "a", "pooling_param { kernel_size: 2 stride: 2 }") + layer("Crop", "x a")
    with pytest.raises(netc.Error, match=r"3:1: .* cannot line up its bottoms"):
        Net(text, {"x": np.zeros((1, 1, 8, 8))}).load(dialect="hed")


def test_rcfs_auto_crop_lines_its_bottoms_up_beside_a_crop_that_does_not():
    text = b"""input: "x" input_dim: [1, 1, 4, 4]
    layer { name: "up" type: "Deconvolution" bottom: "x" top: "up"
            convolution_param { num_output: 1 kernel_size: 5 } }
    layer { name: "a" type: "AutoCrop" bottom: "up" bottom: "x" top: "a" }
    layer { name: "b" type: "Crop" bottom: "up" bottom: "x" top: "b" }"""
    crops = [layer.crop_param.offset for layer in netc.load(text).proto.layer if layer.type == "Crop"]
    assert crops == [[2, 2], []]
